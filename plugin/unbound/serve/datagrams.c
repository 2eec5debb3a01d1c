/* Reads the UDP queries that have piled up with one system call, and answers them with another. */
#include "unbound/serve/datagrams.h"

#include <errno.h>
#include <stdlib.h>

#include "unbound/adapter/udp.h"
#include "unbound/context/worker.h"
#include "unbound/hooks.h"
#include "unbound/serve/answers.h"

#define BATCH 32
/* About as many queries as Unbound takes from one socket before it turns to the others. */
#define BATCHES_A_PASS 3
/* Holds any datagram. The odd size keeps the slots' first lines apart in the processor's cache. */
#define SLOT_SIZE (65536 + 320)

struct slot {
    struct sockaddr_storage client;
    struct iovec query, answer;
    struct adtls_udp_control control;
    uint8_t bytes[SLOT_SIZE]; /* the query, until its answer takes its place */
};

/* Only the pages that a datagram has touched are resident. */
struct adtls_datagrams {
    struct mmsghdr queries[BATCH], answers[BATCH];
    struct slot slots[BATCH];
};

static atomic_bool is_forbidden;

bool adtls_datagrams_are_forbidden(void)
{
    return is_forbidden;
}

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
                                                    .msg_iovlen = 1,
                                                    .msg_control = &slot->control,
                                                    .msg_controllen = sizeof slot->control};
    }
    return batch;
}

static void send_all(struct comm_point *point, int fd, struct mmsghdr *answers, unsigned count)
{
    for (unsigned done = 0; done < count;) {
        int sent = count - done > 1 ? sendmmsg(fd, answers + done, count - done, 0) : 0;
        if (sent > 0)
            done += (unsigned)sent;
        else
            adtls_udp_send(point, &answers[done++].msg_hdr);
    }
}

static void answer_all(struct comm_point *point, int fd, struct adtls_datagrams *batch, int count)
{
    unsigned ready = 0;
    for (int i = 0; i < count; i++) {
        struct slot *slot = &batch->slots[i];
        struct msghdr *query = &batch->queries[i].msg_hdr, *answer = &batch->answers[ready].msg_hdr;
        slot->answer = (struct iovec){slot->bytes, batch->queries[i].msg_len};
        *answer = *query;
        answer->msg_iov = &slot->answer;
        answer->msg_flags = 0;
        query->msg_namelen = sizeof slot->client;
        query->msg_controllen = sizeof slot->control;
        ready += adtls_udp_ask(point, answer, sizeof slot->bytes);
    }
    send_all(point, fd, batch->answers, ready);
}

int adtls_hook_datagrams(struct comm_point *point)
{
    struct adtls_worker *worker = adtls_this_worker;
    int fd = adtls_udp_plain_fd(point);
    if (!worker || !worker->options->enable || !worker->options->udp_batch || fd < 0)
        return 0;
    int count = BATCH;
    for (int i = 0; i < BATCHES_A_PASS && count == BATCH; i++) {
        count = recvmmsg(fd, worker->datagrams->queries, BATCH, MSG_DONTWAIT, NULL);
        /* Unbound's own read logs a lasting error, and serves where this call is forbidden. */
        if (count < 0 && (errno == ENOSYS || errno == EPERM))
            is_forbidden = true;
        if (count < 0)
            return errno == EAGAIN;
        adtls_answers_begin_round(worker, adtls_now());
        answer_all(point, fd, worker->datagrams, count);
        adtls_answers_end_round(worker, adtls_now());
    }
    return 1;
}
