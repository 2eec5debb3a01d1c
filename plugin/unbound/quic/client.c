#include "config.h"

#ifdef HAVE_NGTCP2

#include "unbound/quic/client.h"

#include "unbound/context/sightings.h"
#include "unbound/hooks.h"
#include "unbound/serve/connection.h"

/* Enough for the longest hellos, and for a window of queries. */
#define MOST_HELD_OF_HELLO (12 * 1024)
#define MOST_HELD_WHEN_OPEN (32 * 1024)

static void note_counts(struct adtls_quic *quic)
{
    quic->room.most_handshakes = adtls_memory_handshakes(&quic->plan, quic->open_count);
    quic->worker->quic_open = quic->open_count;
    quic->worker->quic_pending = quic->count - quic->open_count;
    adtls_publish_gauges(quic->worker);
}

struct adtls_quic_client *adtls_quic_client_create(struct adtls_quic_port *port,
                                                   const struct adtls_peer *peer)
{
    struct adtls_quic *quic = port->quic;
    struct adtls_quic_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->quic = quic;
    client->peer = *peer;
    client->link.port = &port->port;
    client->link.is_tuned = !quic->worker->options->dry_run;
    STAILQ_INIT(&client->held);
    TAILQ_INSERT_TAIL(&quic->all, client, among_all);
    quic->count++;
    note_counts(quic);
    return client;
}

void adtls_quic_client_count_as_open(struct adtls_quic_client *client)
{
    client->quic->open_count += !client->is_open;
    client->is_open = true;
    note_counts(client->quic);
}

void adtls_quic_client_leave_bucket(struct adtls_quic_client *client)
{
    if (client->is_in_bucket)
        LIST_REMOVE(client, in_bucket);
    client->is_in_bucket = false;
}

void adtls_quic_client_hold(struct adtls_quic_client *client, const struct adtls_datagram *datagram)
{
    size_t size = sizeof(struct adtls_held_datagram) + datagram->bytes.left;
    size_t most = client->link.is_finished ? MOST_HELD_WHEN_OPEN : MOST_HELD_OF_HELLO;
    struct adtls_held_datagram *held = client->held_bytes + size <= most ? malloc(size) : NULL;
    if (!held)
        return;
    memcpy(held->bytes, datagram->bytes.at, datagram->bytes.left);
    held->datagram = (struct adtls_datagram){datagram->path,
                                             adtls_cursor_over(held->bytes, datagram->bytes.left)};
    STAILQ_INSERT_TAIL(&client->held, held, next);
    client->held_bytes += size;
    adtls_quic_client_recount(client);
}

struct adtls_held_datagram *adtls_quic_client_take_held(struct adtls_quic_client *client)
{
    struct adtls_held_datagram *held = STAILQ_FIRST(&client->held);
    if (held) {
        STAILQ_REMOVE_HEAD(&client->held, next);
        client->held_bytes -= sizeof *held + held->datagram.bytes.left;
    }
    return held;
}

static void set_count(struct adtls_quic_client *client, size_t bytes)
{
    struct adtls_quic *quic = client->quic;
    quic->bytes += bytes - client->counted_bytes;
    quic->pending_bytes -= client->is_counted_as_pending ? client->counted_bytes : 0;
    client->is_counted_as_pending = !client->is_open;
    quic->pending_bytes += client->is_counted_as_pending ? bytes : 0;
    client->counted_bytes = bytes;
}

/* The TLS library has no allocator for each connection, so its part is an estimate. */
void adtls_quic_client_recount(struct adtls_quic_client *client)
{
    const struct adtls_quic_link *link = &client->link;
    set_count(client, sizeof *client + client->held_bytes + link->bytes +
                          (link->conn ? adtls_tls_bytes_for_quic(link->is_finished) : 0));
}

size_t adtls_quic_bytes(const struct adtls_quic *quic)
{
    size_t bytes = quic->bytes;
    for (size_t i = 0; i < quic->port_count; i++)
        bytes += adtls_quic_table_bytes(quic->ports[i].table);
    return bytes;
}

static size_t bytes_held(const struct adtls_client *holder)
{
    const struct adtls_quic_client *client = adtls_quic_client_of(holder);
    return client->counted_bytes - client->link.bytes + adtls_quic_bytes_held(&client->link);
}

void adtls_quic_trim(struct adtls_quic *quic)
{
    while (adtls_admits(quic->worker) && adtls_quic_bytes(quic) > quic->plan.bytes) {
        struct adtls_victim victim =
            adtls_memory_victim(&quic->plan, &quic->slots, quic->pending_bytes, bytes_held);
        if (!victim.client)
            return;
        adtls_quic_client_close(adtls_quic_client_of(victim.client), victim.reason);
    }
}

static void destroy(struct adtls_quic_client *client)
{
    struct adtls_quic *quic = client->quic;
    struct adtls_worker *worker = quic->worker;
    if (client->client.state != ADTLS_CLOSED)
        adtls_scheduler_remove(&worker->scheduler, &client->client, worker->now_ns);
    for (struct adtls_held_datagram *held; (held = adtls_quic_client_take_held(client));)
        free(held);
    set_count(client, 0);
    adtls_quic_client_leave_bucket(client);
    TAILQ_REMOVE(&quic->all, client, among_all);
    quic->count--;
    quic->open_count -= client->is_open;
    note_counts(quic);
    free(client);
}

void adtls_quic_report_close(struct adtls_worker *worker, const struct adtls_peer *peer,
                             bool is_proven, enum adtls_reason reason, uint64_t waited_ns)
{
    if (is_proven)
        adtls_report_close(worker, peer, reason, waited_ns);
    else
        adtls_count_close(worker, reason);
}

static void report(struct adtls_quic_client *client, enum adtls_reason reason)
{
    struct adtls_worker *worker = client->quic->worker;
    if (!client->link.is_finished && adtls_fails_a_handshake(reason)) {
        adtls_count(worker, ADTLS_COUNT_FAILED);
        if (reason == ADTLS_ENDED)
            reason = ADTLS_BROKE_OFF;
    }
    uint64_t since_ns = client->is_open ? client->client.active_ns : client->client.accepted_ns;
    adtls_quic_report_close(worker, &client->peer, client->is_proven, reason,
                            adtls_elapsed(since_ns, worker->now_ns));
}

static enum adtls_quic_farewell farewell_for(enum adtls_reason reason)
{
    switch (reason) {
    case ADTLS_ENDED:
    case ADTLS_SENT_AWAY:
    case ADTLS_REFUSED_GROUP:
        return ADTLS_QUIC_SAY_NOTHING;
    case ADTLS_SHUT_DOWN:
    case ADTLS_DRAINED:
    case ADTLS_EVICTED_IDLE:
        return ADTLS_QUIC_NO_ERROR;
    default:
        return ADTLS_QUIC_EXCESSIVE_LOAD;
    }
}

void adtls_quic_client_close(struct adtls_quic_client *client, enum adtls_reason reason)
{
    report(client, reason);
    if (client->link.conn) {
        client->is_closing = true;
        adtls_quic_close(&client->link, farewell_for(reason));
        return;
    }
    if (farewell_for(reason) != ADTLS_QUIC_SAY_NOTHING && !STAILQ_EMPTY(&client->held))
        adtls_quic_refuse(client->link.port, &STAILQ_FIRST(&client->held)->datagram,
                          NGTCP2_CONNECTION_REFUSED);
    destroy(client);
}

void adtls_hook_doq_closed(struct doq_conn *conn)
{
    struct adtls_quic_link *link = adtls_quic_link_of(conn);
    /* One that could not be set up is still in the hands of whoever tried. */
    if (!link || !link->conn)
        return;
    struct adtls_quic_client *client = ADTLS_OWNER(link, struct adtls_quic_client, link);
    if (!client->is_closing) {
        client->quic->worker->now_ns = adtls_now();
        report(client, ADTLS_TIMED_OUT);
    }
    destroy(client);
}

static enum adtls_activity activity_of(const struct adtls_client *holder)
{
    const struct adtls_quic_client *client = adtls_quic_client_of(holder);
    return !client->link.is_finished ? ADTLS_STILL_IN_HANDSHAKE
           : client->held_bytes > 0 || adtls_quic_open_streams(&client->link) > 0
               ? ADTLS_OWED_AN_ANSWER
               : ADTLS_OWED_NOTHING;
}

/* All clients share the socket, and one that gives up says so in a packet that we cannot read yet.
 */
static bool cannot_be_seen(const struct adtls_client *client)
{
    (void)client;
    return false;
}

const struct adtls_probes adtls_quic_probes = {activity_of, cannot_be_seen, cannot_be_seen};

#endif
