#include "config.h"

#include "unbound/accept/negotiation.h"

#include "util/log.h"

#include "unbound/context/runtime.h"

struct adtls_handshake_step adtls_next_step(const struct adtls_worker *worker,
                                            struct adtls_handshake *handshake,
                                            const struct adtls_peer *peer)
{
    return (struct adtls_handshake_step){
        .handshake = handshake,
        .service = worker->policy->tls,
        .options = worker->options,
        .verdict = adtls_verdict_unpack(adtls_load(&adtls_runtime.shared->verdict)),
        .client = adtls_endpoint_address(&peer->client),
        .may_read_hello = true,
        .may_sign = true,
    };
}

/* Kept apart, so that a profile shows what counting costs. */
__attribute__((noinline)) void adtls_count_handshake(struct adtls_worker *worker,
                                                     const struct adtls_agreement *agreement)
{
    adtls_count(worker, agreement->resumed ? ADTLS_COUNT_RESUMED : ADTLS_COUNT_FULL);
    adtls_count(worker, agreement->suite);
    adtls_count(worker, agreement->group);
    if (agreement->by_second_certificate)
        adtls_count(worker, ADTLS_COUNT_SECOND_CERTIFICATE);
}

static void report_dry_plan(struct adtls_worker *worker, const struct adtls_plan *plan,
                            const struct adtls_peer *peer)
{
    if (plan->suite != ADTLS_OTHER_SUITE)
        adtls_count(worker, ADTLS_COUNT_DRY_AES256 + plan->suite);
    if (plan->group.only)
        adtls_count(worker, ADTLS_COUNT_DRY_GROUP);
    if (plan->group.refuse)
        adtls_count(worker, ADTLS_COUNT_DRY_REFUSED_GROUP);
    if (plan->certificates == ADTLS_SECOND_ONLY)
        adtls_count(worker, ADTLS_COUNT_DRY_CERTIFICATE);
    if (verbosity < VERB_DETAIL)
        return;
    char text[192];
    snprintf(text, sizeof text, "adtls: dry run: level %s, suite %s, group %s, %s certificate for",
             adtls_level_name(plan->level),
             plan->suite == ADTLS_OTHER_SUITE ? "unchanged" : adtls_suites[plan->suite].name,
             plan->group.refuse ? "refused"
             : plan->group.only ? plan->group.only->name
                                : "unchanged",
             plan->certificates == ADTLS_SECOND_ONLY ? "second" : "first");
    adtls_endpoint_log(VERB_DETAIL, text, &peer->client);
}

void adtls_report_plan(struct adtls_worker *worker, const struct adtls_handshake_step *step,
                       const struct adtls_peer *peer)
{
    if (step->made_plan && worker->options->dry_run)
        report_dry_plan(worker, &step->plan, peer);
    else if (step->made_plan && step->plan.group.only)
        adtls_count(worker, ADTLS_COUNT_GROUP_STEERED);
}
