/* What the primitives cost on this machine, in the calling thread's CPU time. */
#pragma once

#include "tls/suites.h"

struct evp_pkey_st;

struct adtls_suite_costs adtls_measure_suites(void);
/* By a clear margin, or keys of like cost would change places from one reload to the next. */
bool adtls_signs_cheaper(struct evp_pkey_st *key, struct evp_pkey_st *other);
