/* DNS over HTTP/2 (RFC 8484), in memory. */
#ifndef LOADGEN_DOH_H
#define LOADGEN_DOH_H

#include "exchange.h"

struct doh {
    struct nghttp2_session *session; /* NULL while it is closed */
    struct pipeline *pipeline;
    const char *authority;
    bool told_to_go; /* by GOAWAY: open streams may finish, and no new one starts */
};

void doh_open(struct doh *doh, struct pipeline *pipeline, const char *authority);
void doh_close(struct doh *doh);
/* Both say whether the session goes on. */
bool doh_read(struct doh *doh, const uint8_t *data, size_t size);
/* Adds at most one query to the frames that are due, and says in `asked` whether it did. */
bool doh_write(struct doh *doh, struct buffer *out, bool *asked);

#endif
