/* Prints where the fields lie that the tests damage, so that they follow the header. */
#include <stdio.h>

#include "include/snapshot.h"

#define SHOW(field) printf(#field " %zu\n", offsetof(struct adtls_snapshot, field))

int main(void)
{
    SHOW(magic);
    SHOW(version);
    SHOW(size);
    SHOW(checksum);
    SHOW(pid);
    SHOW(written_ns);
    SHOW(state.level);
    SHOW(state.cause);
    SHOW(state.workers);
    SHOW(reading.heartbeat_ns);
    SHOW(reading.load);
    SHOW(counters);
    SHOW(flooded.attacked);
    SHOW(flooded.zones[0].name);
    SHOW(flooded.zones[0].signing);
    SHOW(flooded.zones[0].action);
    SHOW(tls_library);
    SHOW(histograms);
    SHOW(histograms[ADTLS_ANSWER_TIME]);
    return 0;
}
