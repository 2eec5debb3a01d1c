#include "stat/render.h"

/*
 * Only a drain gives a weight of 0, and no reply says "down": were every node saturated, or every
 * file lost, that would close the whole service. Whether a node is alive is for the balancer's own
 * check to say.
 */
enum {
    IDLE_WEIGHT = 100,
    UNKNOWN_LOAD_WEIGHT = 50,
    SATURATED_WEIGHT = 5,
    NO_FIGURES_WEIGHT = 1,
};

int adtls_weight(const struct adtls_figures *figures)
{
    if (figures->status != ADTLS_FILE_OK)
        return NO_FIGURES_WEIGHT;
    if (figures->snapshot.draining)
        return 0;
    if (!adtls_snapshot_has_load(&figures->snapshot))
        return UNKNOWN_LOAD_WEIGHT;
    double load = figures->snapshot.reading.load;
    double headroom = load < 1 ? 1 - load : 0;
    return SATURATED_WEIGHT + (int)(headroom * (IDLE_WEIGHT - SATURATED_WEIGHT) + 0.5);
}

/* HAProxy's word "drain" would need a "ready" later, which also undoes an administrator's drain. */
void adtls_render_agent(FILE *out, const struct adtls_figures *figures)
{
    int weight = adtls_weight(figures);
    fprintf(out, "%d%%%s\n", weight, weight == 0 ? " # drain" : "");
}
