#pragma once

/* The rungs of the ladder, strongest first. Monitors and statistics use these numbers. */
enum adtls_level {
    ADTLS_STRONG,
    ADTLS_BALANCED,
    ADTLS_FAST,
    ADTLS_LEVELS,
    /* Not a rung: in an option or an override, it leaves the choice to the monitor. */
    ADTLS_AUTO = ADTLS_LEVELS,
};

/* Why the level is what it is. In fallback no level applies, and the suite is stock's choice. */
enum adtls_cause {
    ADTLS_BY_MONITOR,
    ADTLS_BY_PIN,
    ADTLS_BY_OVERRIDE,
    ADTLS_BY_FALLBACK,
    ADTLS_CAUSES,
};

static inline const char *adtls_level_name(enum adtls_level level)
{
    static const char *const names[] = {"strong", "balanced", "fast", "auto"};
    return names[level];
}

static inline const char *adtls_cause_name(enum adtls_cause cause)
{
    static const char *const names[] = {"auto", "pinned", "override", "fallback"};
    return names[cause];
}
