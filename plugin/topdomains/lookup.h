/* One lookup that missed the cache, as TopDomains sees it, and the counting of how it ends. */
#pragma once

#include "base/address.h"
#include "topdomains/tally.h"

/* Asks the cache for an SOA record that came with a negative answer. No real type is this large. */
#define ADTLS_TYPE_NEGATIVE_SOA 0x10000

/* What is remembered about the name being resolved. Following an alias clears it. */
enum adtls_lookup_flag {
    ADTLS_LOOKUP_OPEN = 1,     /* it missed the cache, and its outcome is not counted yet */
    ADTLS_LOOKUP_COUNTED = 2,  /* its outcome is counted */
    ADTLS_LOOKUP_COMMON = 4,   /* paid for from the common part of the budget */
    ADTLS_LOOKUP_RESERVE = 8,  /* paid for from the reserve */
    ADTLS_LOOKUP_KNOWN = 16,   /* the name exists, so it needs no budget */
    ADTLS_LOOKUP_SAMPLE = 32,  /* paid for by a source like those being refused */
    ADTLS_LOOKUP_PREPAID = 64, /* its next upstream query is paid for */
};

/* `is_proven` is false for an address that may be forged, as over UDP without a cookie. */
typedef void adtls_client_visitor(void *context, const struct adtls_address *address,
                                  bool is_proven);

struct adtls_lookup {
    struct adtls_name name;
    uint16_t type;
    unsigned delegation_labels; /* of the zone whose servers it asks */
    bool is_forwarded;
    bool is_internal;   /* the resolver itself needs it, for a key or a name server's address */
    bool awaits_policy; /* it has no server's address yet, and RPZ may have a rule for that */
    bool is_prefetch;
    bool is_retry; /* the validator asks again, after a bogus answer */

    /* These two are stored with the resolver's lookup, and start as zero. */
    unsigned *flags;
    unsigned *paid_zone_labels; /* of the zone whose budget paid */

    /* Whether the cache has such a record, even an expired one, at the ancestor with `labels`. */
    bool (*was_cached)(const struct adtls_lookup *lookup, unsigned labels, uint32_t type);
    /* Visits every client that waits for the answer. */
    void (*each_client)(const struct adtls_lookup *lookup, adtls_client_visitor *visit,
                        void *context);
    void *resolver; /* for the callbacks */
};

/* What the SOA and NSEC records of a negative answer show. */
struct adtls_denial {
    bool has_soa;
    unsigned zone_labels;
    enum adtls_signing signing;
};

struct adtls_response {
    enum adtls_response_kind {
        ADTLS_RESPONSE_REFERRAL,
        ADTLS_RESPONSE_DATA,
        ADTLS_RESPONSE_ALIAS,
        ADTLS_RESPONSE_NO_DATA,
        ADTLS_RESPONSE_NAME_ERROR,
    } kind;
    /* QNAME minimisation first asks for shorter names, and for another type. */
    bool is_for_name, is_for_type;
    unsigned child_labels; /* of the zone that a referral names, or 0 */
    struct adtls_denial denial;
};

/* The deepest watched zone that holds the name, at or below the delegation. A zone above the
 * delegation has other servers, so its flood does not concern this lookup. */
struct adtls_tallied_zone *adtls_lookup_zone(struct adtls_tally *tally,
                                             const struct adtls_lookup *lookup);

/* Each of these counts the lookup's outcome, unless one has been counted. This first one returns
 * true if the response shows that the name exists. */
bool adtls_lookup_count_response(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                                 const struct adtls_response *response);
void adtls_lookup_count_failure(struct adtls_tally *tally, const struct adtls_lookup *lookup);
void adtls_lookup_count_refusal(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                                const struct adtls_tallied_zone *zone);
