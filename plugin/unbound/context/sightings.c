#include "unbound/context/sightings.h"

#include <errno.h>
#include <stdlib.h>

#include "include/keyed_hash.h"

void adtls_sightings_clear(struct adtls_worker *worker)
{
    if (worker->sightings)
        explicit_bzero(worker->sightings, sizeof *worker->sightings);
    free(worker->sightings);
    worker->sightings = NULL;
}

void adtls_sightings_configure(struct adtls_worker *worker)
{
    bool wanted = worker->options->enable && worker->options->sources;
    if (!wanted)
        adtls_sightings_clear(worker);
    if (!wanted || worker->sightings)
        return;
    if ((worker->sightings = calloc(1, sizeof *worker->sightings)))
        worker->sightings->traffic.salt = adtls_keyed_hash(worker->hash_key, "salt", 4) | 1;
    else
        adtls_report_error(worker, ADTLS_COUNT_MEMORY_ERRORS, "adtls-sources stays off", ENOMEM);
}

void adtls_sightings_tick(struct adtls_worker *worker)
{
    if (!worker->sightings)
        return;
    adtls_traffic_wipe_some(&worker->sightings->traffic, worker->now_ns);
    adtls_incidents_wipe_some(&worker->sightings->incidents, worker->now_ns);
}

static uint64_t key_of(const struct adtls_worker *worker, const struct adtls_address *client)
{
    struct adtls_netblock prefix = adtls_prefix_of(client, ADTLS_ADDRESS);
    return adtls_keyed_hash(worker->hash_key, &prefix.first, sizeof prefix.first);
}

void adtls_sight_incident(struct adtls_worker *worker, const struct adtls_address *client,
                          enum adtls_reason reason)
{
    if (worker->sightings)
        adtls_incidents_note(
            &worker->sightings->incidents,
            (struct adtls_incident){key_of(worker, client), worker->now_ns, reason});
}

struct adtls_incident adtls_last_incident(const struct adtls_worker *worker,
                                          const struct adtls_address *client)
{
    return worker->sightings ? adtls_incidents_last(&worker->sightings->incidents,
                                                    key_of(worker, client), worker->now_ns)
                             : (struct adtls_incident){0};
}
