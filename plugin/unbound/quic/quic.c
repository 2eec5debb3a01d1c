#include "config.h"

#ifdef HAVE_NGTCP2

#include "unbound/quic/quic.h"

#include <errno.h>
#include <inttypes.h>

#include "unbound/context/runtime.h"
#include "unbound/hooks.h"
#include "unbound/quic/arrival.h"
#include "unbound/quic/driver.h"
#include "unbound/serve/connection.h"

#define BATCHES_A_PASS 4
/* For each connection that may go in a tick of a drain, so many are looked at. */
#define LOOKS_A_PLACE 20

/* `each` may be closed. */
#define FOR_EACH_CLIENT(each, quic)                                                                \
    for (struct adtls_quic_client *next = TAILQ_FIRST(&(quic)->all), *(each);                      \
         ((each) = next) && (next = TAILQ_NEXT(each, among_all), true);)

static void flush(evutil_socket_t fd, short what, void *quic)
{
    (void)fd, (void)what;
    adtls_quic_flush(((struct adtls_quic *)quic)->io);
}

int adtls_hook_doq_send(struct comm_point *point, struct doq_pkt_addr *to)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker || !worker->quic || !worker->options->enable ||
        !adtls_quic_queue(worker->quic->io, point, to))
        return 0;
    event_active(&worker->quic->flush, EV_TIMEOUT, 0);
    return 1;
}

/* Unbound writes only to a client's first address, and a stranger's bytes must not be charged to
 * it. */
static bool is_from(const struct adtls_quic_client *client, const struct adtls_datagram *datagram)
{
    struct adtls_address first = adtls_endpoint_address(&client->peer.remote);
    struct adtls_address sender = adtls_endpoint_address(&datagram->path.remote);
    return memcmp(&first, &sender, sizeof first) == 0;
}

static void take(struct adtls_quic_port *port, const struct adtls_datagram *datagram, bool more)
{
    struct adtls_quic_link *link;
    enum adtls_quic_match match = adtls_quic_find(&port->port, datagram, &link);
    struct adtls_quic_client *client =
        match == ADTLS_QUIC_KNOWN ? ADTLS_OWNER(link, struct adtls_quic_client, link) : NULL;
    if (client && is_from(client, datagram))
        adtls_quic_drive(client, datagram, more);
    else if (match == ADTLS_QUIC_STRANGER)
        adtls_quic_arrive(port, datagram);
    adtls_quic_trim(port->quic);
}

static bool have_one_sender(const struct adtls_datagram *one, const struct adtls_datagram *other)
{
    return memcmp(&one->path.remote.any, &other->path.remote.any, one->path.remote.size) == 0;
}

int adtls_hook_doq_read(struct comm_point *point)
{
    struct adtls_worker *worker = adtls_this_worker;
    struct adtls_quic *quic = worker ? worker->quic : NULL;
    struct adtls_quic_port *port = NULL;
    for (size_t i = 0; quic && i < quic->port_count; i++)
        if (quic->ports[i].port.point == point)
            port = &quic->ports[i];
    if (!port || !worker->options->enable)
        return 0;
    struct adtls_datagram batch[ADTLS_QUIC_BATCH];
    size_t count = ADTLS_QUIC_BATCH;
    for (int batches = 0; batches < BATCHES_A_PASS && count == ADTLS_QUIC_BATCH; batches++) {
        count = adtls_quic_receive(quic->io, &port->port, batch);
        for (size_t i = 0; i < count; i++) {
            worker->now_ns = adtls_now();
            take(port, &batch[i], i + 1 < count && have_one_sender(&batch[i], &batch[i + 1]));
        }
        adtls_quic_flush(quic->io);
    }
    return 1;
}

static bool add_ports(struct adtls_quic *quic, size_t count)
{
    struct adtls_port *ports = calloc(count, sizeof *ports);
    bool whole = ports && (quic->ports = calloc(count, sizeof *quic->ports));
    if (whole)
        adtls_quic_list_ports(quic->worker->unbound, ports, count);
    for (; whole && quic->port_count < count; quic->port_count++) {
        struct adtls_quic_port *port = &quic->ports[quic->port_count];
        *port = (struct adtls_quic_port){quic, ports[quic->port_count], NULL};
        whole = (port->table = adtls_quic_new_table(&port->port));
    }
    free(ports);
    return whole;
}

static void destroy(struct adtls_quic *quic)
{
    event_del(&quic->flush);
    for (size_t i = 0; i < quic->port_count; i++)
        adtls_quic_free_table(quic->ports[i].table);
    adtls_resource_clear(&quic->room.resource);
    adtls_resource_clear(&quic->slots.resource);
    free(quic->ports);
    free(quic->io);
    free(quic);
}

/* quic-size and the ports change only with a full reload, which makes a new worker. */
static struct adtls_quic *create(struct adtls_worker *worker, size_t port_count)
{
    struct adtls_quic *quic = calloc(1, sizeof *quic);
    if (!quic)
        return NULL;
    quic->worker = worker;
    quic->plan = adtls_plan_memory(adtls_quic_allowance(worker->unbound));
    TAILQ_INIT(&quic->all);
    evtimer_assign(&quic->flush, worker->thread.events, flush, quic);
    if ((quic->io = adtls_quic_io_create()) && add_ports(quic, port_count) &&
        adtls_room_init(&quic->room, quic->plan.room, adtls_memory_handshakes(&quic->plan, 0)) &&
        adtls_scheduler_add_transport(&worker->scheduler, &adtls_quic_callbacks, &quic->room,
                                      &quic->slots, quic->plan.slots))
        return quic;
    destroy(quic);
    return NULL;
}

/* Those from before admission was on get a slot while there are any. */
static void enrol(struct adtls_quic_client *client)
{
    struct adtls_quic *quic = client->quic;
    struct adtls_worker *worker = quic->worker;
    if (!client->is_open || adtls_slots_are_full(&quic->slots))
        adtls_quic_client_close(client, ADTLS_EVICTED_IDLE);
    else
        adtls_scheduler_add(&worker->scheduler, &client->client, &quic->slots,
                            client->client.source, ADTLS_OPEN, worker->now_ns);
}

void adtls_quic_configure(struct adtls_worker *worker)
{
    size_t port_count = adtls_quic_list_ports(worker->unbound, NULL, 0);
    if (!worker->quic && worker->options->enable && port_count > 0 &&
        !(worker->quic = create(worker, port_count)))
        adtls_report_error(worker, ADTLS_COUNT_MEMORY_ERRORS, "DoQ stays as on stock", ENOMEM);
    struct adtls_quic *quic = worker->quic;
    if (!quic)
        return;
    for (size_t i = 0; worker->options->enable && i < quic->port_count; i++) {
        adtls_quic_close_unlinked(&quic->ports[i].port);
        adtls_quic_use_table(&quic->ports[i].port, quic->ports[i].table);
    }
    FOR_EACH_CLIENT (client, quic) {
        if (!worker->options->enable && !client->is_open)
            adtls_quic_client_close(client, ADTLS_SHUT_DOWN);
        else if (adtls_admits(worker) && client->client.state == ADTLS_CLOSED)
            enrol(client);
    }
}

void adtls_quic_follow_orders(struct adtls_worker *worker)
{
    if (!worker->quic)
        return;
    FOR_EACH_CLIENT (client, worker->quic) {
        struct adtls_identity identity =
            adtls_identify_on(worker, client->link.port, &client->peer);
        if (identity.is_blocked)
            adtls_quic_client_close(client, ADTLS_BLOCKED);
        else if (client->client.state == ADTLS_OPEN &&
                 identity.source.standing != client->client.source.standing)
            adtls_scheduler_identify(&worker->scheduler, &client->client, identity.source,
                                     worker->now_ns);
    }
}

static void let_some_go(struct adtls_quic *quic)
{
    const struct adtls_drain *drain = &quic->worker->orders.drain;
    uint64_t now_ns = quic->worker->now_ns;
    size_t quota = adtls_drain_quota(drain, quic->count, ADTLS_TICK_NS, now_ns);
    size_t looks = quic->count < quota * LOOKS_A_PLACE ? quic->count : quota * LOOKS_A_PLACE;
    for (; looks > 0 && quota > 0; looks--) {
        struct adtls_quic_client *client = TAILQ_FIRST(&quic->all);
        TAILQ_REMOVE(&quic->all, client, among_all);
        TAILQ_INSERT_TAIL(&quic->all, client, among_all);
        if (adtls_drain_lets_go(drain, &client->client, &adtls_quic_probes, now_ns)) {
            adtls_quic_client_close(client, ADTLS_DRAINED);
            quota--;
        }
    }
}

void adtls_quic_tick(struct adtls_worker *worker)
{
    struct adtls_quic *quic = worker->quic;
    if (!quic)
        return;
    if (adtls_is_draining(worker))
        let_some_go(quic);
    /* Answers that needed a lookup have been added meanwhile. */
    adtls_quic_trim(quic);
    size_t bytes = adtls_quic_bytes(quic);
    adtls_quic_report_memory(worker->unbound, quic->reported_bytes, bytes);
    quic->reported_bytes = bytes;
    adtls_store(&adtls_runtime.shared->quic[worker->thread.number].bytes, bytes);
}

void adtls_quic_halt(struct adtls_worker *worker)
{
    if (!worker->quic)
        return;
    FOR_EACH_CLIENT (client, worker->quic)
        adtls_quic_client_close(client, ADTLS_SHUT_DOWN);
    adtls_quic_flush(worker->quic->io);
    adtls_store(&adtls_runtime.shared->quic[worker->thread.number].bytes, 0);
}

void adtls_quic_clear(struct adtls_worker *worker)
{
    if (worker->quic)
        destroy(worker->quic);
    worker->quic = NULL;
}

void adtls_quic_visit(struct adtls_worker *worker,
                      void (*visit)(const struct adtls_address *address, bool is_open,
                                    void *context),
                      void *context)
{
    if (!worker->quic)
        return;
    FOR_EACH_CLIENT (client, worker->quic) {
        struct adtls_address address = adtls_endpoint_address(&client->peer.client);
        if (client->is_proven)
            visit(&address, client->is_open, context);
    }
}

size_t adtls_quic_slots(const struct adtls_worker *worker)
{
    return worker->quic ? worker->quic->plan.slots : 0;
}

void adtls_quic_print(FILE *out, const struct adtls_worker *worker,
                      const struct adtls_quic_totals *totals)
{
    if (!worker->quic) {
        fputs("doq: off, as no interface is on a quic-port\n", out);
        return;
    }
    fprintf(out, "doq: on, open=%" PRIu64 " bytes=%" PRIu64, totals->connections, totals->bytes);
    if (adtls_admits(worker))
        fprintf(out, " slots_a_worker=%zu bytes_a_worker=%zu", worker->quic->plan.slots,
                worker->quic->plan.bytes);
    fputc('\n', out);
}

#endif
