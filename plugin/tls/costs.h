/* What the primitives cost on this machine, in the calling thread's CPU time. */
#pragma once

#include <openssl/evp.h>

#include "tls/suites.h"

struct adtls_suite_costs adtls_measure_suites(void);
/* Nanoseconds for one signature; UINT64_MAX if the key cannot sign. */
uint64_t adtls_measure_signature(EVP_PKEY *key);
