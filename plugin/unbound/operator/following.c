#include "config.h"

#include "unbound/operator/following.h"

#include <pthread.h>

#include "util/log.h"

#include "unbound/context/roll_call.h"
#include "unbound/context/runtime.h"
#include "unbound/context/sightings.h"
#include "unbound/hooks.h"
#include "unbound/operator/draining.h"
#include "unbound/quic/quic.h"
#include "unbound/serve/connection.h"
#include "unbound/topdomains/topdomains.h"

/* Only worker 0 writes them, with the lock. The others take it only when the version has moved. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct adtls_orders orders;
static adtls_word version;

static void reconsider(struct adtls_connection *connection, void *unused)
{
    (void)unused;
    struct adtls_identity identity = adtls_identify(connection->listener, &connection->peer);
    const struct adtls_client *client = &connection->client;
    if (identity.is_blocked)
        adtls_connection_close(connection, ADTLS_BLOCKED);
    else if (adtls_holds_slot(client) && identity.source.standing != client->source.standing)
        adtls_scheduler_identify(&connection->worker->scheduler, &connection->client,
                                 identity.source, connection->worker->now_ns);
}

static bool are_alike(const struct adtls_netblocks *one, const struct adtls_netblocks *other)
{
    for (size_t i = 0; i < one->count && one->count == other->count; i++)
        if (memcmp(&one->entries[i].netblock, &other->entries[i].netblock,
                   sizeof one->entries[i].netblock) != 0)
            return false;
    return one->count == other->count;
}

static void take_up(struct adtls_worker *worker)
{
    static const struct adtls_orders none;
    pthread_mutex_lock(&lock);
    /* Turning adtls off opens the ports, and turning it on again must not shut them. */
    if (!worker->options->enable && worker->thread.number == 0)
        orders.drain = (struct adtls_drain){0};
    const struct adtls_orders *next = worker->options->enable ? &orders : &none;
    bool touches_clients = !are_alike(&worker->orders.blocked, &next->blocked) ||
                           !are_alike(&worker->orders.exempt, &next->exempt);
    worker->orders = *next;
    worker->orders.version = orders.version;
    pthread_mutex_unlock(&lock);

    if (touches_clients) {
        adtls_each_connection(worker, reconsider, NULL);
        adtls_quic_follow_orders(worker);
    }
    adtls_draining_follow(worker);
    if (worker->thread.number == 0)
        adtls_store(&adtls_runtime.shared->draining, adtls_is_draining(worker));
}

static void follow(struct adtls_worker *worker, void *unused)
{
    (void)unused;
    if (worker->orders.version == adtls_load(&version))
        return;
    take_up(worker);
    adtls_topdomains_follow_orders(worker);
}

bool adtls_give_order(struct adtls_worker *worker, adtls_order *order, const char *arguments,
                      struct adtls_error *error)
{
    worker->now_ns = adtls_now();
    pthread_mutex_lock(&lock);
    bool given = order(&orders, arguments, worker->now_ns, error);
    adtls_store(&version, orders.version);
    pthread_mutex_unlock(&lock);
    size_t absent = given ? adtls_call_all_workers(worker, follow, NULL) : 0;
    return given &&
           (absent == 0 ||
            adtls_fail(error, "the order stands, but %zu of the workers have yet to follow it",
                       absent));
}

void adtls_orders_configure(struct adtls_worker *worker)
{
    worker->now_ns = adtls_now();
    take_up(worker);
}

static void log_end(const char *what, const char *whom)
{
    log_info("adtls: the %s of %s has ended", what, whom);
}

void adtls_orders_tick(struct adtls_worker *worker)
{
    /* If another is copying them, the next tick will do. */
    if (worker->thread.number == 0 && pthread_mutex_trylock(&lock) == 0) {
        adtls_orders_expire(&orders, worker->now_ns, log_end);
        adtls_store(&version, orders.version);
        pthread_mutex_unlock(&lock);
    }
    follow(worker, NULL);
    adtls_draining_tick(worker);
}

/* Datagrams come here first. On a connection it catches what only Unbound reads. */
int adtls_hook_blocks(struct comm_reply *reply)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker)
        return 0;
    bool is_datagram = adtls_reply_is_datagram(reply);
    if (worker->orders.blocked.count == 0 && !(is_datagram && worker->sightings))
        return 0;
    struct adtls_address client = adtls_asker_of(reply).address;
    bool blocked = adtls_is_blocked(worker, &client) && !adtls_reply_is_for_proxy(reply);
    if (is_datagram)
        adtls_sight(worker, &client, ADTLS_DATAGRAMS, 1);
    if (blocked)
        adtls_count(worker, ADTLS_COUNT_BLOCKED_QUERIES);
    return blocked;
}
