#include "datagram.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/socket.h>

enum {
    BATCH = 64,
    MAX_DATAGRAM = 4096, /* over three times what our queries allow */
    SOCKET_BUFFER = 8 * 1024 * 1024,
};

_Static_assert((int)MAX_QUERY <= (int)MAX_DATAGRAM, "a query fits in a slot of the batch");

static uint8_t payloads[BATCH][MAX_DATAGRAM];
static struct iovec vectors[BATCH];
static struct mmsghdr headers[BATCH];

static void prepare_slot(size_t index, size_t size)
{
    vectors[index] = (struct iovec){payloads[index], size};
    headers[index].msg_hdr.msg_iov = &vectors[index];
    headers[index].msg_hdr.msg_iovlen = 1;
}

void datagram_widen_buffer(int fd)
{
    int size = SOCKET_BUFFER;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) != 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
}

int datagram_send(int fd, struct pipeline *pipeline)
{
    struct exchange *exchange = pipeline->exchange;
    unsigned count;
    do {
        struct query *query;
        for (count = 0; count < BATCH && (query = exchange_next_to_send(pipeline)); count++)
            prepare_slot(count, message_write(payloads[count], query->id, &query->question,
                                              exchange->settings));
        for (unsigned done = 0; done < count;) {
            int sent = sendmmsg(fd, headers + done, count - done, 0);
            if (sent < 0)
                return errno;
            while (sent-- > 0)
                stats_count(&exchange->stats, exchange->now, BYTES_SENT, headers[done++].msg_len);
        }
    } while (count == BATCH);
    return 0;
}

int datagram_read(int fd, size_t most, struct exchange *exchange, const struct iovec **datagrams)
{
    static struct iovec received[BATCH];
    size_t room = most < BATCH ? most : BATCH;
    for (size_t index = 0; index < room; index++)
        prepare_slot(index, MAX_DATAGRAM);
    int count = recvmmsg(fd, headers, (unsigned)room, 0, NULL);
    if (count < 0 && errno != EAGAIN)
        return -1;
    exchange->now = clock_now();
    for (int index = 0; index < count; index++) {
        stats_count(&exchange->stats, exchange->now, BYTES_RECEIVED, headers[index].msg_len);
        received[index] = (struct iovec){payloads[index], headers[index].msg_len};
    }
    *datagrams = received;
    return count < 0 ? 0 : count;
}

int datagram_receive(int fd, struct pipeline *pipeline)
{
    const struct iovec *answers;
    /* Asking for more than can be there costs the kernel one more look at an empty queue. */
    size_t most = pipeline->in_flight.count ? pipeline->in_flight.count : 1;
    int count = datagram_read(fd, most, pipeline->exchange, &answers);
    for (int index = 0; index < count; index++)
        exchange_on_message(pipeline, answers[index].iov_base, answers[index].iov_len);
    return count < 0 ? errno : 0;
}

void datagram_count_drops(int fd, struct stats *stats)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    socklen_t size = sizeof memory;
    if (getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &size) == 0 && memory[SK_MEMINFO_DROPS] > 0)
        stats_count_shortage(stats, "its UDP receive buffer overflowed", memory[SK_MEMINFO_DROPS]);
}
