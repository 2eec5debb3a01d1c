/* Settings of Unbound's own that load, and defeat what adtls is for. */
#pragma once

#include "options/options.h"

struct adtls_surroundings {
    bool has_tls_port;     /* DoT, or DoH over TLS */
    bool ignores_tls_port; /* one under `interface`, which interface-automatic overrules */
    bool has_key;
    int dead_quic_port;                 /* a quic-port that this build cannot serve, or 0 */
    size_t slots;                       /* 0 without TCP */
    bool has_quic, quic_has_one_thread; /* the latter although there are more */
    size_t quic_bytes;
    int idle_timeout_ms;
    const char *widely_limited; /* a tcp-connection-limit's netblock that spans networks, or NULL */
    unsigned allowed_suites;    /* bit (1 << suite) for each */
};

void adtls_warn_of_surroundings(const struct adtls_surroundings *surroundings,
                                const struct adtls_options *options,
                                void (*warn)(const char *text));
