#include "config.h"

#ifdef HAVE_NGTCP2

#include "unbound/adapter/quic_link.h"

#include <malloc.h>

#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "util/netevent.h"

#include "unbound/hooks.h"

/* Stock allows 10 streams, and grants each anew in a packet of its own. We let that wait for the
 * next answer, and allow so many more that a client always has its 10. */
#define STREAMS 32
#define MOST_OWED_CREDIT 22
#define HANDSHAKE_TIMEOUT (10 * NGTCP2_SECONDS)
#define DOQ_EXCESSIVE_LOAD 4

/* Unbound makes and sets up a connection in one call, from which the hook takes this. */
static _Thread_local struct adtls_quic_link *opening;

static void *count(struct adtls_quic_link *link, void *memory)
{
    link->bytes += malloc_usable_size(memory);
    return memory;
}

static void *allocate(size_t size, void *link)
{
    return count(link, malloc(size));
}

static void *allocate_zeroed(size_t members, size_t size, void *link)
{
    return count(link, calloc(members, size));
}

static void *reallocate(void *memory, size_t size, void *context)
{
    struct adtls_quic_link *link = context;
    size_t before = malloc_usable_size(memory);
    void *moved = realloc(memory, size);
    if (moved || size == 0)
        link->bytes -= before;
    return count(link, moved);
}

static void release(void *memory, void *link)
{
    ((struct adtls_quic_link *)link)->bytes -= malloc_usable_size(memory);
    free(memory);
}

static int on_key(ngtcp2_conn *transport, ngtcp2_encryption_level level, void *conn)
{
    (void)transport, (void)level;
    adtls_quic_link_of(conn)->has_keys = true;
    return 0;
}

static int on_handshake_completed(ngtcp2_conn *transport, void *conn)
{
    (void)transport;
    adtls_quic_link_of(conn)->is_finished = true;
    return 0;
}

const struct ngtcp2_mem *adtls_hook_doq_setup(struct doq_conn *conn,
                                              struct ngtcp2_callbacks *callbacks,
                                              struct ngtcp2_settings *settings,
                                              struct ngtcp2_transport_params *parameters)
{
    struct adtls_quic_link *link = conn->adtls = opening;
    if (!link)
        return NULL;
    callbacks->recv_tx_key = on_key;
    callbacks->handshake_completed = on_handshake_completed;
    if (settings->tokenlen > 0)
        settings->token_type =
            link->is_proven_by_retry ? NGTCP2_TOKEN_TYPE_RETRY : NGTCP2_TOKEN_TYPE_NEW_TOKEN;
    if (link->is_tuned) {
        parameters->initial_max_streams_bidi = STREAMS;
        settings->handshake_timeout = HANDSHAKE_TIMEOUT;
        /* The probes are larger than nearly all answers. */
        settings->no_pmtud = 1;
    }
    link->allocator = (ngtcp2_mem){link, allocate, release, allocate_zeroed, reallocate};
    return &link->allocator;
}

static void grant_credit(struct adtls_quic_link *link)
{
    if (link->owed_credit > 0)
        ngtcp2_conn_extend_max_streams_bidi(link->conn->conn, link->owed_credit);
    link->owed_credit = 0;
}

int adtls_hook_doq_stream_closed(struct doq_conn *conn)
{
    struct adtls_quic_link *link = conn->adtls;
    if (!link || !link->is_tuned)
        return 0;
    if (++link->owed_credit >= MOST_OWED_CREDIT)
        grant_credit(link);
    return 1;
}

/* No other thread has the table. The lock is taken because Unbound's functions give it back. */
static struct doq_conn *enter(struct adtls_quic_link *link)
{
    lock_basic_lock(&link->conn->lock);
    link->conn->doq_socket = link->port->point->doq_socket;
    return link->conn;
}

enum adtls_quic_match adtls_quic_find(const struct adtls_port *port,
                                      const struct adtls_datagram *datagram,
                                      struct adtls_quic_link **link)
{
    struct doq_pkt_addr path;
    struct doq_conn *conn = NULL;
    if (datagram->bytes.left == 0)
        return ADTLS_QUIC_NOISE;
    adtls_quic_present(port, datagram, &path);
    if (!doq_decode_pkt_header_negotiate(port->point, &path, &conn))
        return ADTLS_QUIC_NOISE;
    if (!conn)
        return ADTLS_QUIC_STRANGER;
    *link = conn->adtls;
    lock_basic_unlock(&conn->lock);
    return *link ? ADTLS_QUIC_KNOWN : ADTLS_QUIC_NOISE;
}

bool adtls_quic_open(struct adtls_quic_link *link, const struct adtls_datagram *initial,
                     struct adtls_quic_proof proof)
{
    ngtcp2_pkt_hd header;
    struct doq_pkt_addr path;
    if (!adtls_quic_read_initial(initial, &header))
        return false;
    /* ngtcp2 takes any token for a proof, and then sends more than thrice what it got. */
    if (proof.kind == ADTLS_UNPROVEN) {
        header.token = NULL;
        header.tokenlen = 0;
    }
    link->is_proven_by_retry = proof.kind == ADTLS_PROVEN_BY_RETRY;
    adtls_quic_present(link->port, initial, &path);
    opening = link;
    link->conn = doq_setup_new_conn(link->port->point, &path, &header,
                                    link->is_proven_by_retry ? &proof.first_id : NULL);
    opening = NULL;
    if (!link->conn)
        return false;
    lock_basic_unlock(&link->conn->lock);
    return true;
}

static bool is_closing(struct doq_conn *conn)
{
    return ngtcp2_conn_in_closing_period(conn->conn) || ngtcp2_conn_in_draining_period(conn->conn);
}

enum adtls_quic_outcome adtls_quic_read(struct adtls_quic_link *link,
                                        const struct adtls_datagram *datagram)
{
    struct doq_pkt_addr path;
    int needs_proof = 0;
    adtls_quic_present(link->port, datagram, &path);
    struct doq_conn *conn = enter(link);
    bool goes_on = !is_closing(conn) && doq_conn_recv(link->port->point, &path, conn,
                                                      &(ngtcp2_pkt_info){0}, &needs_proof, NULL);
    lock_basic_unlock(&conn->lock);
    return goes_on ? ADTLS_QUIC_GOES_ON : needs_proof ? ADTLS_QUIC_NEEDS_PROOF : ADTLS_QUIC_ENDED;
}

bool adtls_quic_write(struct adtls_quic_link *link, bool later)
{
    struct doq_conn *conn = enter(link);
    if (link->was_asked && conn->stream_write_first)
        grant_credit(link);
    link->was_asked = false;
    bool goes_on = later || doq_conn_write_streams(link->port->point, conn, NULL);
    doq_done_setup_timer_and_write(link->port->point, conn);
    return goes_on;
}

/* There is no closing period, as the memory is wanted at once. */
static void close_locked(struct comm_point *point, struct doq_conn *conn,
                         enum adtls_quic_farewell farewell)
{
    if (farewell != ADTLS_QUIC_SAY_NOTHING && !is_closing(conn)) {
        if (ngtcp2_conn_get_handshake_completed(conn->conn))
            ngtcp2_ccerr_set_application_error(
                &conn->ccerr, farewell == ADTLS_QUIC_NO_ERROR ? 0 : DOQ_EXCESSIVE_LOAD, NULL, 0);
        else
            ngtcp2_ccerr_set_transport_error(&conn->ccerr, NGTCP2_CONNECTION_REFUSED, NULL, 0);
        doq_conn_close_error(point, conn);
    }
    doq_delete_connection(point, conn);
}

void adtls_quic_close(struct adtls_quic_link *link, enum adtls_quic_farewell farewell)
{
    close_locked(link->port->point, enter(link), farewell);
}

/* Ends its lookups on this worker. False if it also waits for one on another. */
static bool leave_lookups(struct doq_conn *conn, const struct mesh_area *ours)
{
    bool is_free = true;
    rbnode_type *next = rbtree_first(&conn->stream_tree);
    for (rbnode_type *node; (node = next) != RBTREE_NULL;) {
        struct doq_stream *stream = (struct doq_stream *)node;
        next = rbtree_next(node);
        if (stream->mesh_state && stream->mesh == ours)
            doq_stream_close(conn, stream, 0);
        else if (stream->mesh_state)
            is_free = false;
    }
    return is_free;
}

/* Returns it locked. */
static struct doq_conn *next_unlinked(const struct adtls_port *port)
{
    struct doq_server_socket *socket = port->point->doq_socket;
    struct doq_conn *conn, *found = NULL;
    lock_rw_rdlock(&socket->table->lock);
    RBTREE_FOR (conn, struct doq_conn *, socket->table->conn_tree) {
        lock_basic_lock(&conn->lock);
        conn->doq_socket = socket;
        if (!conn->adtls && !conn->is_deleted &&
            conn->key.paddr.addr.sockaddr.in.sin_family == port->point->socket->addr->sa_family &&
            leave_lookups(conn, port->worker->env.mesh)) {
            found = conn;
            break;
        }
        lock_basic_unlock(&conn->lock);
    }
    lock_rw_unlock(&socket->table->lock);
    return found;
}

void adtls_quic_close_unlinked(const struct adtls_port *port)
{
    for (struct doq_conn *conn; (conn = next_unlinked(port));)
        close_locked(port->point, conn, ADTLS_QUIC_NO_ERROR);
}

struct adtls_quic_link *adtls_quic_link_of(const struct doq_conn *conn)
{
    return conn->adtls;
}

struct ssl_st *adtls_quic_tls(const struct adtls_quic_link *link)
{
    return link->conn->ssl;
}

ngtcp2_conn *adtls_quic_transport(const struct adtls_quic_link *link)
{
    return link->conn->conn;
}

size_t adtls_quic_open_streams(const struct adtls_quic_link *link)
{
    return link->conn ? link->conn->stream_tree.count : 0;
}

size_t adtls_quic_bytes_held(const struct adtls_quic_link *link)
{
    size_t bytes = link->bytes;
    struct doq_stream *stream;
    if (link->conn)
        RBTREE_FOR (stream, struct doq_stream *, &link->conn->stream_tree)
            bytes += sizeof *stream + stream->inlen + stream->outlen;
    return bytes;
}

#endif
