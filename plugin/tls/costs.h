/* What the primitives cost on this machine, in the calling thread's CPU time. */
#pragma once

#include <openssl/evp.h>

#include "tls/suites.h"

struct adtls_suite_costs adtls_measure_suites(void);
/* By a clear margin, or keys of like cost would change places from one reload to the next. */
bool adtls_signs_cheaper(EVP_PKEY *key, EVP_PKEY *other);
