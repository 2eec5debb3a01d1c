#include "config.h"

#include "unbound/operator/draining.h"

#include <inttypes.h>

#include "util/log.h"

#include "unbound/accept/listener.h"
#include "unbound/adapter/reuseport.h"
#include "unbound/context/runtime.h"
#include "unbound/serve/serving.h"

/* For each connection that may go in a tick, so many are looked at. */
#define LOOKS_A_PLACE 20

/* Worker 0's, which is also the thread that ends the daemon. */
static struct daemon *steering; /* whose datagrams go to another daemon, if there is one */
static bool said_empty;

/* Each worker writes its own. Past the deadline they are no longer waited for. */
static adtls_word waiting_queries[ADTLS_MAX_WORKERS];

static void publish_waiting_queries(const struct adtls_worker *worker)
{
    size_t waiting =
        adtls_request_list_size(adtls_request_list_of(worker->unbound), ADTLS_WAITING_QUERIES);
    adtls_store(&waiting_queries[worker->thread.number],
                worker->now_ns < worker->orders.drain.ends_ns ? waiting : 0);
}

/* Once the connections have gone, these came over UDP. */
static uint64_t queries_left(const struct adtls_worker *worker)
{
    uint64_t left = 0;
    for (size_t i = 0; i < worker->thread.count; i++)
        left += adtls_load(&waiting_queries[i]);
    return left;
}

static uint64_t connections_left(void)
{
    const struct adtls_shared *shared = adtls_runtime.shared;
    uint64_t left = 0;
    for (size_t i = 0; i < adtls_workers_seen(shared); i++)
        left +=
            adtls_load(&shared->workers[i].connections) + adtls_load(&shared->workers[i].waiting);
    return left;
}

void adtls_draining_follow(struct adtls_worker *worker)
{
    adtls_listeners_follow_drain(worker);
    if (adtls_is_draining(worker))
        publish_waiting_queries(worker);
    if (worker->thread.number != 0)
        return;
    if (adtls_is_draining(worker)) {
        steering = adtls_daemon_of_worker(worker->unbound);
        adtls_datagrams_steer_away(steering);
    } else if (steering) {
        adtls_datagrams_take_back(steering);
        steering = NULL;
        said_empty = false;
    }
}

static void close_drained(struct adtls_connection *connection, void *unused)
{
    (void)unused;
    adtls_connection_close(connection, ADTLS_DRAINED);
}

static void let_some_go(struct adtls_listener *listener)
{
    const struct adtls_drain *drain = &listener->worker->orders.drain;
    const struct adtls_resource *slots = &listener->slots.resource;
    uint64_t now_ns = listener->worker->now_ns;
    size_t quota = adtls_drain_quota(drain, slots->used, ADTLS_TICK_NS, now_ns);
    size_t looks = slots->used < quota * LOOKS_A_PLACE ? slots->used : quota * LOOKS_A_PLACE;
    for (; looks > 0 && quota > 0 && slots->used > 0; looks--) {
        /* Downwards, as the last takes the place of one that goes. */
        if (listener->next_to_drain == 0 || listener->next_to_drain > slots->used)
            listener->next_to_drain = slots->used;
        struct adtls_client *client =
            adtls_client_claiming(slots->claims[--listener->next_to_drain]);
        if (adtls_drain_lets_go(drain, client, &adtls_connection_probes, now_ns)) {
            close_drained(adtls_connection_of(client), NULL);
            quota--;
        } else if (adtls_drain_is_nearly_over(drain, now_ns)) {
            adtls_serving_ask_to_finish(adtls_connection_of(client));
        }
    }
}

void adtls_draining_tick(struct adtls_worker *worker)
{
    /* A port that could not be opened again is tried until it can. */
    adtls_listeners_follow_drain(worker);
    if (!adtls_is_draining(worker))
        return;
    if (worker->now_ns >= worker->orders.drain.ends_ns)
        adtls_each_connection(worker, close_drained, NULL);
    for (size_t i = 0; i < worker->listener_count; i++)
        let_some_go(&worker->listeners[i]);
    publish_waiting_queries(worker);
    if (worker->thread.number == 0 && !said_empty &&
        connections_left() + queries_left(worker) == 0) {
        log_info("adtls: drained; no connection is left");
        said_empty = true;
    }
}

void adtls_draining_print(FILE *out, const struct adtls_worker *worker)
{
    uint64_t connections = connections_left(),
             left = connections ? connections : queries_left(worker);
    if (!adtls_is_draining(worker))
        fprintf(out, "drain: off\n");
    else if (left == 0)
        fprintf(out, "drain: empty\n");
    else
        fprintf(out, "drain: %" PRIu64 " %s left, %" PRIu64 " s to go\n", left,
                connections ? "connections" : "queries",
                adtls_seconds_until(worker->orders.drain.ends_ns, adtls_now()));
}

void adtls_draining_end(void)
{
    if (steering)
        adtls_datagrams_leave(steering);
}
