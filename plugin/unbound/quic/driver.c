#include "config.h"

#ifdef HAVE_NGTCP2

#include "unbound/quic/driver.h"

#include "unbound/accept/negotiation.h"
#include "unbound/context/sightings.h"
#include "unbound/serve/answers.h"
#include "unbound/serve/connection.h"

#define GOES_ON ADTLS_REASONS

static void sight(const struct adtls_quic_client *client, enum adtls_figure figure, uint32_t amount)
{
    struct adtls_address address = adtls_endpoint_address(&client->peer.client);
    if (client->is_proven && amount > 0)
        adtls_sight(client->quic->worker, &address, figure, amount);
}

static enum adtls_reason open_connection(struct adtls_quic_client *client,
                                         const struct adtls_datagram *initial)
{
    const struct adtls_options *options = client->quic->worker->options;
    adtls_quic_client_leave_bucket(client);
    if (!adtls_quic_open(&client->link, initial, client->proof))
        return ADTLS_REFUSED_NO_SLOT;
    struct ssl_st *tls = adtls_quic_tls(&client->link);
    if (adtls_applies(options, options->lean_handshake))
        adtls_handshake_make_lean(tls);
    if (!options->dry_run)
        adtls_handshake_refuse_early_data(tls);
    return GOES_ON;
}

/* Only a client at that address can finish, so from here on it is charged, its handshake too. */
static enum adtls_reason prove(struct adtls_quic_client *client)
{
    struct adtls_worker *worker = client->quic->worker;
    struct adtls_identity identity = adtls_identify_on(worker, client->link.port, &client->peer);
    client->is_proven = true;
    adtls_doubt_note_proof(&client->quic->doubt, 1);
    if (client->client.state != ADTLS_CLOSED) {
        adtls_scheduler_identify(&worker->scheduler, &client->client, identity.source,
                                 worker->now_ns);
        adtls_scheduler_charge(&worker->scheduler, &client->client, client->handshake_cpu_ns, 0,
                               worker->now_ns);
    }
    sight(client, ADTLS_MICROSECONDS, (uint32_t)(client->handshake_cpu_ns / ADTLS_MICROSECOND));
    return identity.is_blocked ? ADTLS_BLOCKED : GOES_ON;
}

static enum adtls_reason finish(struct adtls_quic_client *client)
{
    struct adtls_worker *worker = client->quic->worker;
    if (!client->is_proven && prove(client) != GOES_ON)
        return ADTLS_BLOCKED;
    struct adtls_agreement agreement =
        adtls_handshake_agreement(adtls_quic_tls(&client->link), worker->policy->tls);
    adtls_count_handshake(worker, &agreement);
    adtls_count(worker, ADTLS_COUNT_DOQ_HANDSHAKES);
    sight(client, ADTLS_HANDSHAKES, 1);
    adtls_quic_give_token(client->link.port, worker->policy->tls,
                          adtls_quic_transport(&client->link));
    if (client->client.state == ADTLS_CLOSED ||
        adtls_scheduler_finish_handshake(&worker->scheduler, &client->client, agreement.resumed,
                                         client->handshake_cpu_ns, worker->now_ns))
        adtls_quic_client_count_as_open(client);
    else
        adtls_scheduler_request(&worker->scheduler, &client->client, ADTLS_SLOT_ONLY,
                                worker->now_ns);
    return GOES_ON;
}

/* Nothing is suspended inside TLS here: the datagrams have waited instead. */
static enum adtls_reason shake_hands(struct adtls_quic_client *client,
                                     const struct adtls_datagram *datagram)
{
    struct adtls_worker *worker = client->quic->worker;
    struct adtls_handshake_step step = adtls_next_step(worker, &client->handshake, &client->peer);
    step.keeps_suite_of_ticket = true;
    uint64_t cpu_ns = client->link.has_keys ? 0 : adtls_thread_cpu();
    enum adtls_reason reason = client->link.conn ? GOES_ON : open_connection(client, datagram);
    if (reason != GOES_ON)
        return reason;
    struct ssl_st *tls = adtls_quic_tls(&client->link);
    if (!adtls_handshake_enter(tls, &step))
        return ADTLS_OUT_OF_MEMORY;
    enum adtls_quic_outcome outcome = adtls_quic_read(&client->link, datagram);
    adtls_handshake_leave(tls);
    if (cpu_ns)
        client->handshake_cpu_ns += adtls_thread_cpu() - cpu_ns;
    adtls_report_plan(worker, &step, &client->peer);

    if (outcome == ADTLS_QUIC_NEEDS_PROOF && !client->is_proven) {
        adtls_count(worker, ADTLS_COUNT_DOQ_RETRIES);
        adtls_quic_send_retry(client->link.port, worker->policy->tls, datagram);
        return ADTLS_SENT_AWAY;
    }
    if (outcome != ADTLS_QUIC_GOES_ON)
        return adtls_handshake_is_refused(&step) ? ADTLS_REFUSED_GROUP : ADTLS_ENDED;
    return client->link.is_finished ? finish(client) : GOES_ON;
}

static enum adtls_reason take(struct adtls_quic_client *client,
                              const struct adtls_datagram *datagram)
{
    struct adtls_worker *worker = client->quic->worker;
    uint64_t queries = adtls_load(&worker->figures->counters[ADTLS_COUNT_QUERIES]);
    client->client.bytes_since_query += datagram->bytes.left;
    worker->quic_asker = &client->client;
    enum adtls_reason reason = !client->link.is_finished ? shake_hands(client, datagram)
                               : adtls_quic_read(&client->link, datagram) == ADTLS_QUIC_GOES_ON
                                   ? GOES_ON
                                   : ADTLS_ENDED;
    worker->quic_asker = NULL;
    client->link.was_asked |=
        queries != adtls_load(&worker->figures->counters[ADTLS_COUNT_QUERIES]);
    return reason;
}

/* worker->now_ns must be fresh, and is so afterwards. Without a datagram, takes those held. */
static void run(struct adtls_quic_client *client, const struct adtls_datagram *datagram, bool more)
{
    struct adtls_worker *worker = client->quic->worker;
    uint64_t began_ns = worker->now_ns, handshake_ns = client->handshake_cpu_ns;
    adtls_answers_begin_round(worker, began_ns);
    enum adtls_reason reason = datagram ? take(client, datagram) : GOES_ON;
    for (struct adtls_held_datagram *held;
         !datagram && reason == GOES_ON && (held = adtls_quic_client_take_held(client)); free(held))
        reason = take(client, &held->datagram);
    if (reason == GOES_ON && !adtls_quic_write(&client->link, more))
        reason = ADTLS_ENDED;
    worker->now_ns = adtls_now();
    adtls_answers_end_round(worker, worker->now_ns);

    uint64_t spent_ns = adtls_charge(worker, &client->client, worker->now_ns - began_ns,
                                     client->handshake_cpu_ns - handshake_ns, 0);
    sight(client, ADTLS_MICROSECONDS, adtls_lot_to_sight(&client->unsighted_ns, spent_ns));
    if (reason == GOES_ON && adtls_admits(worker) &&
        adtls_asks_nothing(client->client.bytes_since_query) &&
        client->client.source.standing != ADTLS_EXEMPT)
        reason = ADTLS_EVICTED_ASKS_NOTHING;
    if (reason == GOES_ON)
        adtls_quic_client_recount(client);
    else
        adtls_quic_client_close(client, reason);
}

/* Any piece of a hello may be the last, and the signature follows that at once. */
static void wait_for_admission(struct adtls_quic_client *client,
                               const struct adtls_datagram *datagram)
{
    struct adtls_worker *worker = client->quic->worker;
    if (!adtls_quic_read_initial(datagram, &(ngtcp2_pkt_hd){0}))
        return;
    adtls_quic_client_hold(client, datagram);
    if (client->held_bytes == 0)
        adtls_quic_client_close(client, ADTLS_OUT_OF_MEMORY);
    else if (client->client.state != ADTLS_QUEUED)
        adtls_scheduler_request(&worker->scheduler, &client->client,
                                client->handshake.is_planned ? ADTLS_SECOND_HELLO
                                                             : ADTLS_FULL_HANDSHAKE,
                                worker->now_ns);
}

void adtls_quic_drive(struct adtls_quic_client *client, const struct adtls_datagram *datagram,
                      bool more)
{
    struct adtls_worker *worker = client->quic->worker;
    struct adtls_client *scheduled = &client->client;
    if (scheduled->state != ADTLS_CLOSED && !client->link.has_keys) {
        wait_for_admission(client, datagram);
    } else if (scheduled->waiter.queue) {
        adtls_quic_client_hold(client, datagram);
    } else if (scheduled->state == ADTLS_OPEN &&
               adtls_scheduler_must_wait(&worker->scheduler, scheduled, worker->now_ns)) {
        adtls_count(worker, ADTLS_COUNT_DEFERRED);
        adtls_quic_client_hold(client, datagram);
        adtls_scheduler_defer(&worker->scheduler, scheduled, worker->now_ns);
    } else {
        run(client, datagram, more);
    }
}

static uint64_t resume(struct adtls_client *scheduled)
{
    struct adtls_quic_client *client = adtls_quic_client_of(scheduled);
    struct adtls_quic *quic = client->quic;
    const struct adtls_port *port = client->link.port;
    run(client, NULL, false);
    adtls_quic_trim(quic);
    adtls_quic_settle(port);
    adtls_quic_flush(quic->io);
    return quic->worker->now_ns = adtls_now();
}

static uint64_t start(struct adtls_client *scheduled)
{
    struct adtls_quic_client *client = adtls_quic_client_of(scheduled);
    struct adtls_worker *worker = client->quic->worker;
    worker->now_ns = adtls_now();
    if (scheduled->state == ADTLS_OPEN)
        adtls_quic_client_count_as_open(client);
    else
        adtls_observe(worker, ADTLS_HANDSHAKE_WAIT,
                      adtls_elapsed(scheduled->requested_ns, worker->now_ns), 1);
    return resume(scheduled);
}

static void close_client(struct adtls_client *scheduled, enum adtls_reason reason)
{
    adtls_quic_client_close(adtls_quic_client_of(scheduled), reason);
}

const struct adtls_transport adtls_quic_callbacks = {
    .probes = &adtls_quic_probes, .start = start, .resume = resume, .close = close_client};

#endif
