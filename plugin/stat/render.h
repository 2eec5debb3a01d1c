/* The outputs. Each takes figures of any status, and writes only printable ASCII and newlines. */
#pragma once

#include "stat/figures.h"

/* With `before`, an earlier look at the same run of the daemon, counts come with their rates. */
void adtls_render_text(FILE *out, const struct adtls_figures *figures,
                       const struct adtls_figures *before);
void adtls_render_json(FILE *out, const struct adtls_figures *figures);
void adtls_render_prometheus(FILE *out, const struct adtls_figures *figures);
/* The reply to HAProxy's agent check. */
void adtls_render_agent(FILE *out, const struct adtls_figures *figures);

/* The share of its configured weight that a load balancer should give this node, in percent. */
int adtls_weight(const struct adtls_figures *figures);
