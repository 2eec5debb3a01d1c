/* A full request list: whose lookup gives way, and SERVFAIL in place of a closed connection. */
#include "unbound/hooks.h"
#include "unbound/serve/connection.h"

/* What a cache miss costs the worker later on, outside its client's pass. */
#define LOOKUP_COST_NS (40 * ADTLS_MICROSECOND)

struct contest {
    struct adtls_worker *worker;
    struct adtls_census *census;
    struct adtls_source newcomer;
};

static struct adtls_source source_of(const struct adtls_worker *worker, struct adtls_asker asker)
{
    return adtls_worker_source_of(worker, &asker.address, asker.is_proven);
}

static bool add_to_census(struct adtls_asker asker, void *argument)
{
    struct contest *contest = argument;
    struct adtls_source source = source_of(contest->worker, asker);
    adtls_census_add(contest->census, &source);
    return true;
}

static struct contest begin_contest(struct adtls_worker *worker, struct mesh_area *mesh,
                                    enum adtls_list_limit limit, const struct comm_reply *reply)
{
    struct contest contest = {worker, &worker->censuses[limit],
                              source_of(worker, adtls_asker_of(reply))};
    uint64_t now_ns = adtls_now();
    if (adtls_census_is_stale(contest.census, now_ns)) {
        size_t size = adtls_request_list_size(mesh, limit);
        adtls_request_list_visit(mesh, limit, adtls_census_begin(contest.census, size, now_ns),
                                 add_to_census, &contest);
    }
    return contest;
}

static bool gives_way(struct adtls_asker asker, void *argument)
{
    const struct contest *contest = argument;
    struct adtls_source holder = source_of(contest->worker, asker);
    return adtls_census_gives_way(contest->census, &holder, &contest->newcomer);
}

static bool may_be_jostled(struct adtls_asker asker, void *argument)
{
    const struct contest *contest = argument;
    struct adtls_source holder = source_of(contest->worker, asker);
    return adtls_census_may_jostle(contest->census, &holder, &contest->newcomer);
}

static struct adtls_worker *deciding_worker(void)
{
    struct adtls_worker *worker = adtls_this_worker;
    return worker && worker->options->enable && worker->options->admission ? worker : NULL;
}

/* False in a dry run. */
static bool intervene(struct adtls_worker *worker, enum adtls_counter counter)
{
    adtls_count(worker, adtls_admits(worker) ? counter : ADTLS_COUNT_DRY_REQUEST_LIST);
    return adtls_admits(worker);
}

int adtls_hook_may_make_space(struct mesh_area *mesh, struct comm_reply *reply)
{
    struct adtls_worker *worker = deciding_worker();
    if (!worker)
        return 1;
    struct adtls_connection *connection = adtls_handler_connection(adtls_reply_handler(reply));
    struct adtls_client *client = connection ? &connection->client : worker->quic_asker;
    if (client)
        adtls_scheduler_charge(&worker->scheduler, client, LOOKUP_COST_NS, 0, worker->now_ns);
    if (!adtls_request_list_is_full(mesh))
        return 1;
    struct contest contest = begin_contest(worker, mesh, ADTLS_LOOKUPS, reply);
    struct mesh_state *victim = adtls_census_anyone_gives_way(contest.census, &contest.newcomer)
                                    ? adtls_request_list_find(mesh, gives_way, &contest)
                                    : NULL;
    if (victim) {
        if (intervene(worker, ADTLS_COUNT_LOOKUPS_EVICTED))
            adtls_request_list_condemn(mesh, victim);
        return 1;
    }
    return adtls_request_list_next_passes(mesh, may_be_jostled, &contest) ||
           !intervene(worker, ADTLS_COUNT_LOOKUPS_HELD_BACK);
}

int adtls_hook_may_pass_reply_limit(struct mesh_area *mesh, struct comm_reply *reply)
{
    struct adtls_worker *worker = deciding_worker();
    if (!worker || adtls_request_list_is_overfull(mesh))
        return 0;
    struct contest contest = begin_contest(worker, mesh, ADTLS_WAITING_QUERIES, reply);
    return adtls_census_anyone_gives_way(contest.census, &contest.newcomer) &&
           intervene(worker, ADTLS_COUNT_LOOKUPS_JOINED);
}

static bool wants_servfail(struct adtls_worker *worker, const struct comm_point *handler)
{
    if (!worker || !handler || !adtls_handler_connection(handler))
        return false;
    if (adtls_in_dry_run(worker->options, worker->options->stream_servfail))
        adtls_count(worker, ADTLS_COUNT_DRY_SERVFAIL);
    if (!adtls_applies(worker->options, worker->options->stream_servfail))
        return false;
    adtls_count(worker, ADTLS_COUNT_SERVFAIL);
    return true;
}

int adtls_hook_refused(struct comm_reply *reply, struct query_info *query, uint16_t id,
                       uint16_t flags, struct edns_data *edns)
{
    if (!wants_servfail(adtls_this_worker, adtls_reply_handler(reply)))
        return 0;
    adtls_fail_refused_query(&adtls_this_worker->buffers, reply, query, id, flags, edns);
    return 1;
}

int adtls_hook_jostled(struct mesh_state *state, struct mesh_reply *reply)
{
    if (!wants_servfail(adtls_this_worker, adtls_jostled_handler(state, reply)))
        return 0;
    adtls_fail_jostled_query(&adtls_this_worker->buffers, state, reply);
    return 1;
}
