#include "topdomains/validation.h"

/* The zones below a selected one are validated too, since a forger can name any signer, or none.
 * Below the root or a TLD that would be most of the DNS, so there only its own signatures count. */
bool adtls_is_validated(struct adtls_tally *tally, const struct adtls_name *name, int signer_labels)
{
    if (!tally->selective)
        return true;
    for (unsigned labels = 0; tally->validated > 0 && labels <= name->labels; labels++) {
        const struct adtls_tallied_zone *zone = adtls_tally_find(tally, name, labels, labels);
        if (zone && (zone->measures & ADTLS_MEASURE_VALIDATE) &&
            (zone->kind != ADTLS_ZONE_REGISTRY || signer_labels == (int)labels))
            return true;
    }
    return false;
}

bool adtls_synthesis_accept(struct adtls_tally *tally, const struct adtls_synthesis *synthesis)
{
    /* Unbound also synthesizes from records that it has yet to validate, and relies on the
     * validator to catch a forgery. In selective mode the validator may skip the answer. */
    if (tally->selective &&
        (synthesis->signer_labels == ADTLS_NO_SIGNER || !synthesis->is_validated ||
         !adtls_is_validated(tally, &synthesis->name, synthesis->signer_labels)))
        return false;
    const struct adtls_denial *denial = &synthesis->denial;
    if (synthesis->is_class_in && denial->has_soa)
        adtls_tally_count(tally,
                          &(struct adtls_miss){&synthesis->name, denial->zone_labels,
                                               ADTLS_OUTCOME_PROVEN, .signing = denial->signing});
    return true;
}

bool adtls_short_path_is_active(const struct adtls_tally *tally)
{
    return tally->measures & ADTLS_MEASURE_SYNTHESIZE;
}

const struct adtls_name *adtls_short_path_zone(struct adtls_tally *tally,
                                               const struct adtls_name *name)
{
    const struct adtls_tallied_zone *zone = adtls_tally_find(tally, name, 0, name->labels);
    return zone && (zone->measures & ADTLS_MEASURE_SYNTHESIZE) && zone->name.labels < name->labels
               ? &zone->name
               : NULL;
}

void adtls_short_path_count(struct adtls_tally *tally, const struct adtls_name *name,
                            const struct adtls_name *zone)
{
    adtls_tally_count(tally, &(struct adtls_miss){name, zone->labels, ADTLS_OUTCOME_PROVEN,
                                                  .signing = ADTLS_SIGNING_NSEC});
}
