/* The ad-TLSM paper's Table 2, with a least time per level. */
#pragma once

#include "include/shared.h"

struct adtls_ladder {
    enum adtls_level level;
    uint64_t since_ns;
};

/* A step down never waits for the hold time: relief that comes late is no relief. */
enum adtls_level adtls_ladder_step(struct adtls_ladder *ladder,
                                   const struct adtls_settings *settings, double load,
                                   uint64_t now_ns);
