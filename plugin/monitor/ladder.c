#include "monitor/ladder.h"

static enum adtls_level target(enum adtls_level level, const struct adtls_settings *settings,
                               double load)
{
    if (load >= settings->fast_at)
        return ADTLS_FAST;
    if (load < settings->strong_below)
        return ADTLS_STRONG;
    if (level == ADTLS_STRONG && load >= settings->balanced_at)
        return ADTLS_BALANCED;
    if (level == ADTLS_FAST && load < settings->balanced_below)
        return ADTLS_BALANCED;
    return level;
}

enum adtls_level adtls_ladder_step(struct adtls_ladder *ladder,
                                   const struct adtls_settings *settings, double load,
                                   uint64_t now_ns)
{
    enum adtls_level next = target(ladder->level, settings, load);
    bool held = now_ns - ladder->since_ns < settings->hold_ns;
    if (next > ladder->level || (next < ladder->level && !held))
        *ladder = (struct adtls_ladder){next, now_ns};
    return ladder->level;
}
