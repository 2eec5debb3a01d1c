/* The ledger's verdicts, for the shared file and for `adtls_zones`. */
#pragma once

#include <stdio.h>

#include "include/flooded.h"
#include "topdomains/ledger.h"

/* Brings `attacks` up to date. False if it was empty and stays so. */
bool adtls_report_attacks(struct adtls_flooded *attacks, const struct adtls_ledger *ledger,
                          const struct adtls_topdomains_policy *policy);

/* One line for each watched zone. `now_ns` is on the ledger's clock, `utc_ns` the same moment. */
void adtls_report_zones(FILE *out, const struct adtls_ledger *ledger,
                        const struct adtls_topdomains_policy *policy, uint64_t now_ns,
                        uint64_t utc_ns);
