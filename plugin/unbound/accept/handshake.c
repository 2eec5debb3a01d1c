#include "config.h"

#include "unbound/accept/handshake.h"

#include <netinet/tcp.h>

#include "util/log.h"

#include "unbound/accept/hello.h"
#include "unbound/accept/negotiation.h"
#include "unbound/serve/serving.h"

/* A hello that has waited this long shows a standing queue. */
#define STANDING_MS 50

/* The kernel knows how long the hello has lain there, in the listen queue or after it. */
static void report_dry_wait(struct adtls_connection *connection)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(connection->stream.wire.fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
        info.tcpi_last_data_recv > STANDING_MS)
        adtls_count(connection->worker, ADTLS_COUNT_DRY_QUEUED);
}

/* False if out of memory. */
static bool prepare(struct adtls_connection *connection)
{
    struct adtls_wire *wire = &connection->stream.wire;
    const struct adtls_options *options = connection->worker->options;
    if (!wire->ssl) {
        if (!(wire->ssl = adtls_port_new_tls(&connection->listener->port, wire->fd)))
            return false;
        adtls_serving_choose_path(connection);
    }
    if (connection->handshake.has_begun)
        return true;
    if (adtls_applies(options, options->lean_handshake))
        adtls_handshake_make_lean(wire->ssl);
    if (adtls_admission_in_dry_run(connection->worker))
        report_dry_wait(connection);
    return true;
}

static enum adtls_handshake_outcome advance(struct adtls_connection *connection, bool is_scheduled)
{
    struct adtls_worker *worker = connection->worker;
    bool admits = adtls_admits(worker) && adtls_is_pending(&connection->client);
    struct adtls_handshake_step step =
        adtls_next_step(worker, &connection->handshake, &connection->peer);
    step.may_read_hello = is_scheduled || !admits;
    step.may_sign = adtls_scheduler_may_sign(&worker->scheduler, &connection->client);
    uint64_t cpu_ns = is_scheduled ? adtls_thread_cpu() : 0;
    enum adtls_handshake_outcome outcome =
        adtls_handshake_advance(connection->stream.wire.ssl, &step);
    if (is_scheduled)
        connection->handshake_cpu_ns += adtls_thread_cpu() - cpu_ns;

    adtls_report_plan(worker, &step, &connection->peer);
    if (step.failure.kind)
        adtls_log_handshake_failure(step.failure.kind, step.failure.code, &connection->peer.remote);
    return outcome;
}

static struct adtls_next finish(struct adtls_connection *connection)
{
    struct adtls_worker *worker = connection->worker;
    struct adtls_agreement agreement =
        adtls_handshake_agreement(connection->stream.wire.ssl, worker->policy->tls);
    adtls_endpoint_log(VERB_ALGO, "SSL connection", &connection->peer.remote);
    if (connection->listener->port.is_http && !agreement.is_http2) {
        verbose(VERB_ALGO, "client doesn't support HTTP/2");
        adtls_serving_refuse_http1(connection);
    }
    adtls_count_handshake(worker, &agreement);
    adtls_connection_sight(connection, ADTLS_HANDSHAKES, 1);
    /* A query often comes with the client's Finished, and its answer then shares the ticket's
     * write. */
    if (adtls_scheduler_finish_handshake(&worker->scheduler, &connection->client, agreement.resumed,
                                         connection->handshake_cpu_ns, worker->now_ns))
        return adtls_serving_begin(connection);
    return adtls_stream_flush(&connection->stream) == ADTLS_STREAM_CLOSE
               ? adtls_next_is_closing(ADTLS_ENDED)
               : adtls_next_is_admission(ADTLS_SLOT_ONLY);
}

static struct adtls_next pause_after(struct adtls_connection *connection,
                                     enum adtls_handshake_outcome outcome)
{
    enum adtls_stream_next flushed = adtls_stream_flush(&connection->stream);
    if (outcome == ADTLS_HANDSHAKE_REFUSED)
        return adtls_next_is_closing(ADTLS_REFUSED_GROUP);
    if (outcome == ADTLS_HANDSHAKE_FAILED || flushed == ADTLS_STREAM_CLOSE)
        return adtls_next_is_closing(connection->stream.crowded_out ? ADTLS_EVICTED_UNREAD
                                                                    : ADTLS_ENDED);
    if (outcome == ADTLS_HANDSHAKE_SUSPENDED_AT_HELLO)
        return adtls_next_is_admission(ADTLS_SECOND_HELLO);
    if (outcome == ADTLS_HANDSHAKE_SUSPENDED_AT_SIGNATURE) {
        adtls_count(connection->worker, ADTLS_COUNT_FALSE_TICKETS);
        return adtls_next_is_admission(ADTLS_FULL_HANDSHAKE);
    }
    bool must_write = outcome == ADTLS_HANDSHAKE_WANTS_WRITE || flushed == ADTLS_STREAM_WAIT_WRITE;
    return adtls_next_is(must_write ? ADTLS_NEEDS_ROOM_TO_WRITE : ADTLS_NEEDS_INPUT);
}

struct adtls_next adtls_step_handshake(struct adtls_connection *connection, bool is_scheduled)
{
    struct adtls_next next;
    if (connection->stream.failed)
        return pause_after(connection, ADTLS_HANDSHAKE_FAILED);
    if (!adtls_get_past_proxy_header(connection, &next))
        return next;
    if (!prepare(connection))
        return adtls_next_is_closing(ADTLS_OUT_OF_MEMORY);
    if (connection->stream.protocol)
        adtls_stream_hold(&connection->stream);
    enum adtls_handshake_outcome outcome = advance(connection, is_scheduled);
    return outcome == ADTLS_HANDSHAKE_DONE ? finish(connection) : pause_after(connection, outcome);
}
