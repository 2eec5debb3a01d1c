#include "config.h"

#ifdef HAVE_NGTCP2

#include "unbound/quic/arrival.h"

#include "include/keyed_hash.h"
#include "unbound/context/runtime.h"
#include "unbound/quic/driver.h"
#include "unbound/serve/connection.h"

/* A post-quantum hello takes two datagrams, each of which was sent a Retry. */
#define CLAIMS_A_RETRY 2

struct arrival {
    struct adtls_quic_port *port;
    const struct adtls_datagram *datagram;
    ngtcp2_pkt_hd header;
    struct adtls_peer peer;
    struct adtls_quic_bucket *bucket;
    struct adtls_source source;
    struct adtls_quic_proof proof;
};

static struct adtls_quic_bucket *bucket_for(const struct arrival *arrival)
{
    struct adtls_quic *quic = arrival->port->quic;
    const ngtcp2_cid *id = &arrival->header.dcid;
    const struct adtls_endpoint *from = &arrival->peer.remote;
    uint64_t hash = adtls_keyed_hash(quic->worker->hash_key, id->data, id->datalen) +
                    adtls_keyed_hash(quic->worker->hash_key, &from->any, from->size);
    return &quic->buckets[hash % ADTLS_QUIC_BUCKETS];
}

static struct adtls_quic_client *find_queued(const struct arrival *arrival)
{
    const struct adtls_endpoint *from = &arrival->peer.remote;
    struct adtls_quic_client *client;
    LIST_FOREACH (client, arrival->bucket, in_bucket)
        if (client->link.port == &arrival->port->port &&
            ngtcp2_cid_eq(&client->id, &arrival->header.dcid) &&
            memcmp(&client->peer.remote.any, &from->any, from->size) == 0)
            return client;
    return NULL;
}

/* A pinned level says nothing of the load. */
static bool level_shows_load(void)
{
    struct adtls_verdict verdict = adtls_verdict_unpack(adtls_load(&adtls_runtime.shared->verdict));
    return verdict.level != ADTLS_STRONG && verdict.cause != ADTLS_BY_PIN;
}

/* Without admission nothing would bound the work for forged addresses, so all are asked. */
static bool may_go_unproven(const struct arrival *arrival)
{
    struct adtls_quic *quic = arrival->port->quic;
    struct adtls_worker *worker = quic->worker;
    return adtls_admits(worker) && arrival->source.standing != ADTLS_UNWELCOME &&
           adtls_doubt_trusts(&quic->doubt, &worker->scheduler, &quic->slots, worker->now_ns) &&
           !level_shows_load();
}

static void refuse(const struct arrival *arrival, enum adtls_reason reason)
{
    adtls_quic_report_close(arrival->port->quic->worker, &arrival->peer,
                            arrival->proof.kind != ADTLS_UNPROVEN, reason, 0);
    adtls_quic_refuse(&arrival->port->port, arrival->datagram, NGTCP2_CONNECTION_REFUSED);
}

static void admit(const struct arrival *arrival)
{
    struct adtls_quic *quic = arrival->port->quic;
    struct adtls_worker *worker = quic->worker;
    bool is_proven = arrival->proof.kind != ADTLS_UNPROVEN;
    struct adtls_source source =
        is_proven ? arrival->source : (struct adtls_source){.standing = ADTLS_DOUBTED};
    if (adtls_admits(worker) &&
        !adtls_scheduler_make_room_in(&worker->scheduler, &quic->room, &source, worker->now_ns)) {
        refuse(arrival, source.standing == ADTLS_UNWELCOME ? ADTLS_EVICTED_UNWELCOME
                                                           : ADTLS_REFUSED_OVERLOAD);
        return;
    }
    struct adtls_quic_client *client = adtls_quic_client_create(arrival->port, &arrival->peer);
    if (!client) {
        refuse(arrival, ADTLS_OUT_OF_MEMORY);
        return;
    }
    client->proof = arrival->proof;
    client->is_proven = is_proven;
    client->id = arrival->header.dcid;
    client->is_in_bucket = true;
    LIST_INSERT_HEAD(arrival->bucket, client, in_bucket);
    client->client.source = source;
    client->client.accepted_ns = worker->now_ns;
    if (adtls_admits(worker))
        adtls_scheduler_add(&worker->scheduler, &client->client, &quic->slots, source,
                            ADTLS_ARRIVING, worker->now_ns);
    adtls_quic_drive(client, arrival->datagram, false);
}

/* These get no reply, as their address may be forged. */
static bool is_shut_out(struct arrival *arrival)
{
    struct adtls_worker *worker = arrival->port->quic->worker;
    struct adtls_identity identity =
        adtls_identify_on(worker, &arrival->port->port, &arrival->peer);
    arrival->source = identity.source;
    if (identity.is_denied && adtls_admission_in_dry_run(worker))
        adtls_count(worker, ADTLS_COUNT_DRY_DENIED);
    if (!identity.is_blocked && !(identity.is_denied && adtls_admits(worker)))
        return false;
    adtls_count_close(worker, identity.is_blocked ? ADTLS_BLOCKED : ADTLS_DENIED);
    return true;
}

void adtls_quic_arrive(struct adtls_quic_port *port, const struct adtls_datagram *datagram)
{
    struct adtls_worker *worker = port->quic->worker;
    struct arrival arrival = {.port = port, .datagram = datagram};
    arrival.peer.remote = arrival.peer.client = datagram->path.remote;
    if (!adtls_quic_read_initial(datagram, &arrival.header))
        return;
    arrival.bucket = bucket_for(&arrival);
    struct adtls_quic_client *queued = find_queued(&arrival);
    if (queued) {
        adtls_quic_drive(queued, datagram, false);
        return;
    }
    if (is_shut_out(&arrival))
        return;
    if (adtls_is_draining(worker)) {
        adtls_quic_refuse(&port->port, datagram, NGTCP2_CONNECTION_REFUSED);
        return;
    }
    arrival.proof =
        adtls_quic_check_token(&port->port, worker->policy->tls, datagram, &arrival.header);
    if (arrival.proof.kind == ADTLS_PROVEN_BY_RETRY)
        adtls_doubt_note_proof(&port->quic->doubt, CLAIMS_A_RETRY);
    if (arrival.proof.kind == ADTLS_FALSE_RETRY) {
        adtls_quic_refuse(&port->port, datagram, NGTCP2_INVALID_TOKEN);
    } else if (arrival.proof.kind != ADTLS_UNPROVEN || may_go_unproven(&arrival)) {
        admit(&arrival);
    } else {
        adtls_count(worker, ADTLS_COUNT_DOQ_RETRIES);
        adtls_quic_send_retry(&port->port, worker->policy->tls, datagram);
    }
}

#endif
