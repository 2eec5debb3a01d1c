/* Drives the TLS handshake of an incoming connection. */
#include "config.h"

#include <netinet/tcp.h>

#include "util/net_help.h"

#include "unbound/accept/proxy.h"
#include "unbound/accept/turns.h"
#include "unbound/context/runtime.h"
#include "unbound/serve/connection.h"

/* Kept apart, so that a profile shows what counting costs. */
__attribute__((noinline)) static void count_handshake(struct adtls_worker *worker,
                                                      const struct adtls_agreement *agreement)
{
    adtls_count(worker, agreement->resumed ? ADTLS_COUNT_RESUMED : ADTLS_COUNT_FULL);
    adtls_count(worker, agreement->suite);
    adtls_count(worker, agreement->group);
    if (agreement->by_second_certificate)
        adtls_count(worker, ADTLS_COUNT_SECOND_CERTIFICATE);
}

static void finish(struct adtls_connection *connection)
{
    struct comm_point *point = connection->point;
    struct adtls_agreement agreement =
        adtls_handshake_agreement(point->ssl, connection->worker->policy->tls);
    log_addr(VERB_ALGO, "SSL connection", &point->repinfo.remote_addr,
             point->repinfo.remote_addrlen);
    if (point->type == comm_http) {
        if (!agreement.is_http2) {
            verbose(VERB_ALGO, "client doesn't support HTTP/2");
            adtls_stream_flush(&connection->stream);
            adtls_connection_close(connection);
            return;
        }
        point->tcp_do_toggle_rw = 0;
        point->use_h2 = 1;
    }
    count_handshake(connection->worker, &agreement);
    adtls_connection_start_serving(connection);
}

static void log_failure(struct adtls_connection *connection, struct adtls_tls_failure failure)
{
    struct comm_reply *peer = &connection->point->repinfo;
    if (!failure.kind || squelch_err_ssl_handshake(failure.code))
        return;
    log_crypto_err_io_code("ssl handshake failed", failure.kind, failure.code);
    log_addr(VERB_OPS, "ssl handshake failed", &peer->remote_addr, peer->remote_addrlen);
}

static void report_dry_plan(struct adtls_connection *connection, const struct adtls_plan *plan)
{
    struct adtls_worker *worker = connection->worker;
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
    struct comm_reply *client = &connection->point->repinfo;
    log_addr(VERB_DETAIL, text, &client->client_addr, client->client_addrlen);
}

/* With admission at work, the door has read the header already. */
static bool is_past_proxy_header(struct adtls_connection *connection)
{
    struct comm_point *point = connection->point;
    if (!connection->may_get_proxy_header)
        return true;
    enum adtls_proxy_progress progress = adtls_proxy_read_before_tls(
        connection->newcomer.listener, point->fd, &connection->stream.input, &point->repinfo);
    if (progress == ADTLS_PROXY_PENDING)
        return false;
    if (progress == ADTLS_PROXY_REFUSED || progress == ADTLS_PROXY_GONE) {
        connection->refused = progress == ADTLS_PROXY_REFUSED;
        adtls_connection_close(connection);
        return false;
    }
    if (progress == ADTLS_PROXY_READ)
        point->pp2_header_state = pp2_header_done;
    connection->may_get_proxy_header = false;
    return true;
}

/* The kernel knows how long the hello has lain there, in the listen queue or after it. */
static void rehearse_admission(struct adtls_connection *connection)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(connection->point->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
        info.tcpi_last_data_recv * ADTLS_MILLISECOND > ADTLS_STANDING_NS)
        adtls_count(connection->worker, ADTLS_COUNT_DRY_QUEUED);
}

void adtls_handshake_continue(struct adtls_connection *connection)
{
    struct adtls_worker *worker = connection->worker;
    struct ssl_st *ssl = connection->point->ssl;
    if (connection->stream.failed) {
        adtls_connection_close(connection);
        return;
    }
    if (!is_past_proxy_header(connection))
        return;
    if (adtls_in_dry_run(worker->options, worker->options->admission) &&
        !adtls_handshake_has_begun(ssl))
        rehearse_admission(connection);

    bool charged = adtls_admits(worker);
    uint64_t cpu_ns = charged ? adtls_thread_cpu() : 0;
    if (connection->streams)
        adtls_stream_hold(&connection->stream);
    struct adtls_handshake_step step = {
        .handshake = &connection->handshake,
        .service = worker->policy->tls,
        .options = worker->options,
        .verdict = adtls_verdict_unpack(adtls_load(&adtls_runtime.shared->verdict)),
        .client = adtls_address_of(&connection->point->repinfo.client_addr),
        .may_read_hello = adtls_turn_allows_hello(connection),
        .may_sign = adtls_turn_allows_signature(connection),
    };
    enum adtls_handshake_outcome outcome = adtls_handshake_advance(ssl, &step);
    if (charged)
        adtls_turn_charge(connection, adtls_thread_cpu() - cpu_ns, outcome == ADTLS_HANDSHAKE_DONE);
    connection->has_turn = false;
    if (step.made_plan && worker->options->dry_run)
        report_dry_plan(connection, &step.plan);
    else if (step.made_plan && step.plan.group.only)
        adtls_count(worker, ADTLS_COUNT_GROUP_STEERED);

    if (outcome == ADTLS_HANDSHAKE_DONE) {
        finish(connection);
        return;
    }
    enum adtls_stream_next next = adtls_stream_flush(&connection->stream);
    if (next == ADTLS_STREAM_CLOSE && outcome != ADTLS_HANDSHAKE_REFUSED)
        outcome = ADTLS_HANDSHAKE_FAILED;
    else if (next == ADTLS_STREAM_WAIT_WRITE && outcome == ADTLS_HANDSHAKE_WANTS_READ)
        outcome = ADTLS_HANDSHAKE_WANTS_WRITE;

    switch (outcome) {
    case ADTLS_HANDSHAKE_WANTS_READ:
    case ADTLS_HANDSHAKE_WANTS_WRITE:
        adtls_connection_watch(connection,
                               outcome == ADTLS_HANDSHAKE_WANTS_READ ? EV_READ : EV_WRITE);
        break;
    case ADTLS_HANDSHAKE_SUSPENDED_AT_HELLO:
        adtls_connection_watch(connection, 0);
        adtls_turns_join(&connection->newcomer, ADTLS_SECOND_HELLO);
        break;
    case ADTLS_HANDSHAKE_SUSPENDED_AT_SIGNATURE:
        connection->slot->state = ADTLS_SLOT_SENT_BACK;
        adtls_count(worker, ADTLS_COUNT_FALSE_TICKETS);
        adtls_connection_watch(connection, 0);
        adtls_turns_join(&connection->newcomer, ADTLS_FULL_HANDSHAKE);
        break;
    case ADTLS_HANDSHAKE_REFUSED:
        connection->refused = true;
        adtls_count_refusal(worker, ADTLS_COUNT_REFUSED_GROUP);
        adtls_connection_close(connection);
        break;
    default:
        log_failure(connection, step.failure);
        adtls_connection_close(connection);
    }
}
