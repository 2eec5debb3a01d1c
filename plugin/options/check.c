/* What must hold between options. */
#include "include/shared.h"
#include "options/options.h"

bool adtls_options_blame(const struct adtls_options *options, const char *name, const char *other,
                         const char *problem, struct adtls_error *error)
{
    const struct adtls_written *first = adtls_option_origin(options, name);
    const struct adtls_written *second = other ? adtls_option_origin(options, other) : NULL;
    const struct adtls_written *last =
        !first || (second && second->order > first->order) ? second : first;
    return adtls_fail(error, "%s:%d: error: %s: %s", last ? last->file : "defaults",
                      last ? last->line : 0, name, problem);
}

static bool thresholds_are_in_order(const struct adtls_options *options, struct adtls_error *error)
{
    const struct {
        const char *low_name, *high_name;
        double low, high;
    } pairs[] = {
        {"adtls-strong-below", "adtls-balanced-at", options->strong_below, options->balanced_at},
        {"adtls-balanced-at", "adtls-fast-at", options->balanced_at, options->fast_at},
        {"adtls-strong-below", "adtls-balanced-below", options->strong_below,
         options->balanced_below},
        {"adtls-balanced-below", "adtls-fast-at", options->balanced_below, options->fast_at},
    };
    for (size_t i = 0; i < ADTLS_LENGTH(pairs); i++) {
        if (pairs[i].low < pairs[i].high)
            continue;
        char problem[160];
        snprintf(problem, sizeof problem, "thresholds out of order: %g must be less than %s (%g)",
                 pairs[i].low, pairs[i].high_name, pairs[i].high);
        return adtls_options_blame(options, pairs[i].low_name, pairs[i].high_name, problem, error);
    }
    return true;
}

bool adtls_options_check(const struct adtls_options *options, int threads,
                         struct adtls_error *error)
{
    if (options->signal == ADTLS_SIGNAL_THROUGHPUT && options->capacity < 1)
        return adtls_options_blame(options, "adtls-capacity", "adtls-signal",
                                   "must be 1 or more with adtls-signal: throughput", error);
    if (!options->second_key[0] != !options->second_pem[0])
        return adtls_options_blame(options, "adtls-second-key", "adtls-second-pem",
                                   "this and adtls-second-pem go together", error);
    _Static_assert(ADTLS_MAX_WORKERS == 256, "the message names the limit");
    if (options->enable && threads > ADTLS_MAX_WORKERS)
        return adtls_options_blame(options, "adtls-enable", NULL,
                                   "works with num-threads of at most 256", error);
    return thresholds_are_in_order(options, error);
}
