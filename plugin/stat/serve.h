#pragma once

#include "stat/endpoint.h"
#include "stat/source.h"

/* Answers scrapes, agent checks or both, until SIGTERM or SIGINT. False if it cannot start. */
bool adtls_serve(const struct adtls_source *source, const struct adtls_endpoint *http,
                 const struct adtls_endpoint *agent, struct adtls_error *error);
