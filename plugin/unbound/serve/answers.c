#include "unbound/serve/answers.h"

#include "unbound/adapter/reply.h"
#include "unbound/hooks.h"

void adtls_answers_begin_round(struct adtls_worker *worker, uint64_t now_ns)
{
    worker->round.began_ns = now_ns;
}

void adtls_answers_end_round(struct adtls_worker *worker, uint64_t now_ns)
{
    if (worker->round.answers > 0)
        adtls_observe(worker, ADTLS_ANSWER_TIME, adtls_elapsed(worker->round.began_ns, now_ns),
                      worker->round.answers);
    worker->round = (struct adtls_round){0};
}

void adtls_answers_note_query(struct adtls_worker *worker, const struct comm_point *point)
{
    adtls_count(worker, ADTLS_COUNT_QUERIES);
    adtls_count(worker, adtls_transport_counter(point));
    worker->may_be_cache_hit = true;
}

static enum adtls_counter rcode_counter(struct adtls_cursor answer)
{
    static const enum adtls_counter by_rcode[] = {
        ADTLS_COUNT_ANSWER_NOERROR,  ADTLS_COUNT_ANSWER_FORMERR, ADTLS_COUNT_ANSWER_SERVFAIL,
        ADTLS_COUNT_ANSWER_NXDOMAIN, ADTLS_COUNT_ANSWER_NOTIMP,  ADTLS_COUNT_ANSWER_REFUSED};
    adtls_take(&answer, 3); /* the id, and the first byte of flags */
    uint32_t rcode = adtls_take_number(&answer, 1) & 0xf;
    return !answer.overrun && rcode < ADTLS_LENGTH(by_rcode) ? by_rcode[rcode]
                                                             : ADTLS_COUNT_ANSWER_OTHER;
}

static void count_answer(struct adtls_worker *worker, const struct comm_reply *reply,
                         struct adtls_cursor answer)
{
    uint64_t asked_ns = adtls_reply_asked_ns(reply);
    if (!asked_ns)
        return; /* its query came before a reload turned adtls on */
    adtls_count(worker, rcode_counter(answer));
    if (asked_ns == worker->round.began_ns)
        worker->round.answers++;
    else
        adtls_observe(worker, ADTLS_ANSWER_TIME, adtls_elapsed(asked_ns, adtls_now()), 1);
}

void adtls_hook_request(struct comm_reply *reply)
{
    const struct adtls_worker *worker = adtls_this_worker;
    uint64_t asked_ns = 0;
    if (!reply)
        return;
    if (worker)
        asked_ns = worker->round.began_ns ? worker->round.began_ns : adtls_now();
    adtls_reply_set_asked_ns(reply, asked_ns);
}

void adtls_hook_cache_miss(void)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker)
        return;
    worker->may_be_cache_hit = false;
    adtls_count(worker, ADTLS_COUNT_CACHE_MISS);
}

int adtls_hook_handled(struct comm_reply *reply, int answered)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker)
        return answered;
    /* Counted, as queries less misses could go backwards between a reader's two loads. */
    if (worker->may_be_cache_hit)
        adtls_count(worker, ADTLS_COUNT_CACHE_HIT);
    worker->may_be_cache_hit = false;
    if (answered)
        count_answer(worker, reply, adtls_reply_prompt_answer(reply));
    return answered;
}

void adtls_hook_late_answer(struct comm_reply *reply)
{
    if (adtls_this_worker)
        count_answer(adtls_this_worker, reply, adtls_reply_late_answer(reply));
}
