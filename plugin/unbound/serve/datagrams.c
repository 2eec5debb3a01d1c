/* Reads the UDP queries that have piled up with one system call, and answers them with another. */
#include "config.h"

#include "unbound/serve/datagrams.h"

#include "daemon/worker.h"
#include "sldns/sbuffer.h"
#include "util/netevent.h"

#include "unbound/context/worker.h"
#include "unbound/hooks.h"

#define BATCH 32
/* About as many queries as Unbound takes from one socket before it turns to the others. */
#define BATCHES_A_PASS 3
/* Holds any datagram. The odd size keeps the slots' first lines apart in the processor's cache. */
#define SLOT_SIZE (65536 + 320)

struct slot {
    struct sockaddr_storage client;
    struct iovec query, answer;
    uint8_t bytes[SLOT_SIZE]; /* the query, until its answer takes its place */
};

/* Only the pages that a datagram has touched are resident. */
struct adtls_datagrams {
    struct mmsghdr queries[BATCH], answers[BATCH];
    struct slot slots[BATCH];
};

struct adtls_datagrams *adtls_datagrams_create(void)
{
    /* Not calloc: after a reload it gets used heap, and would touch every page to clear it. */
    struct adtls_datagrams *batch = malloc(sizeof *batch);
    for (size_t i = 0; batch && i < BATCH; i++) {
        struct slot *slot = &batch->slots[i];
        slot->query = (struct iovec){slot->bytes, sizeof slot->bytes};
        batch->queries[i].msg_hdr = (struct msghdr){.msg_name = &slot->client,
                                                    .msg_namelen = sizeof slot->client,
                                                    .msg_iov = &slot->query,
                                                    .msg_iovlen = 1};
    }
    return batch;
}

static void send_alone(struct comm_point *point, const struct msghdr *answer)
{
    sldns_buffer bytes;
    sldns_buffer_init_frm_data(&bytes, answer->msg_iov->iov_base, answer->msg_iov->iov_len);
    comm_point_send_udp_msg(point, &bytes, answer->msg_name, answer->msg_namelen, 0);
}

/* Unbound gets an answer that would not go: it waits for a full socket, and logs other failures. */
static void send_all(struct comm_point *point, struct mmsghdr *answers, unsigned count)
{
    for (unsigned done = 0; done < count;) {
        int sent = count - done > 1 ? sendmmsg(point->fd, answers + done, count - done, 0) : 0;
        if (sent > 0)
            done += (unsigned)sent;
        else
            send_alone(point, &answers[done++].msg_hdr);
    }
}

/* True if the answer is ready at once, and now lies in the slot. */
static bool handle(struct comm_point *point, struct slot *slot, size_t size, socklen_t client_size)
{
    sldns_buffer *buffer = point->buffer;
    sldns_buffer_clear(buffer);
    sldns_buffer_write(buffer, slot->bytes,
                       size < sldns_buffer_capacity(buffer) ? size : sldns_buffer_capacity(buffer));
    sldns_buffer_flip(buffer);
    struct comm_reply reply = {.c = point,
                               .remote_addr = slot->client,
                               .remote_addrlen = client_size,
                               .client_addr = slot->client,
                               .client_addrlen = client_size};
    if (!worker_handle_request(point, point->cb_arg, NETEVENT_NOERROR, &reply) ||
        sldns_buffer_remaining(buffer) > sizeof slot->bytes)
        return false;
    slot->answer = (struct iovec){slot->bytes, sldns_buffer_remaining(buffer)};
    memcpy(slot->bytes, sldns_buffer_begin(buffer), slot->answer.iov_len);
    return true;
}

static void answer_all(struct comm_point *point, struct adtls_datagrams *batch, int count)
{
    unsigned ready = 0;
    for (int i = 0; i < count; i++) {
        struct slot *slot = &batch->slots[i];
        socklen_t client_size = batch->queries[i].msg_hdr.msg_namelen;
        batch->queries[i].msg_hdr.msg_namelen = sizeof slot->client;
        if (handle(point, slot, batch->queries[i].msg_len, client_size))
            batch->answers[ready++].msg_hdr = (struct msghdr){.msg_name = &slot->client,
                                                              .msg_namelen = client_size,
                                                              .msg_iov = &slot->answer,
                                                              .msg_iovlen = 1};
    }
    send_all(point, batch->answers, ready);
}

static bool is_plain_listener(const struct comm_point *point)
{
#ifdef USE_DNSCRYPT
    if (point->dnscrypt)
        return false;
#endif
    return point->callback == worker_handle_request && !point->pp2_enabled;
}

int adtls_hook_datagrams(struct comm_point *point)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker || !worker->options->enable || !worker->options->udp_batch ||
        !is_plain_listener(point))
        return 0;
    int count = BATCH;
    for (int i = 0; i < BATCHES_A_PASS && count == BATCH; i++) {
        count = recvmmsg(point->fd, worker->datagrams->queries, BATCH, MSG_DONTWAIT, NULL);
        /* Unbound's own read logs a lasting error, and serves where this call is forbidden. */
        if (count < 0)
            return errno == EAGAIN;
        answer_all(point, worker->datagrams, count);
    }
    return 1;
}
