/* What TopDomains decides about DNSSEC: which answers selective mode validates, and where cached
 * proofs may answer. */
#pragma once

#include "topdomains/lookup.h"

/* For `signer_labels`, when the data has no signature. */
#define ADTLS_NO_SIGNER (-1)

/* Whether data at `name` is validated for a client. Always true outside selective mode. */
bool adtls_is_validated(struct adtls_tally *tally, const struct adtls_name *name,
                        int signer_labels);

/* An answer that the resolver has made from its negative cache. */
struct adtls_synthesis {
    struct adtls_name name;
    bool is_class_in;
    bool is_validated; /* every record in it */
    int signer_labels;
    struct adtls_denial denial;
};

/* False if the answer must not be used. A negative answer that may be used is counted. */
bool adtls_synthesis_accept(struct adtls_tally *tally, const struct adtls_synthesis *synthesis);

/* Whether any zone is on the short path. */
bool adtls_short_path_is_active(const struct adtls_tally *tally);

/* The zone whose cached proofs may answer for `name` on the short path, or null. */
const struct adtls_name *adtls_short_path_zone(struct adtls_tally *tally,
                                               const struct adtls_name *name);
void adtls_short_path_count(struct adtls_tally *tally, const struct adtls_name *name,
                            const struct adtls_name *zone);
