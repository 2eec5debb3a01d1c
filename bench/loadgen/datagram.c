#include "datagram.h"

#include "population.h"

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

void datagram_prepare(struct connection *connection)
{
    int size = SOCKET_BUFFER;
    if (!connection->single_query &&
        setsockopt(connection->fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) != 0)
        setsockopt(connection->fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
}

void datagram_send(struct connection *connection)
{
    struct population *population = connection->population;
    unsigned count;
    do {
        struct query *query;
        for (count = 0; count < BATCH && (query = population_next_to_send(connection)); count++)
            prepare_slot(count, message_write(payloads[count], query->id, &query->question,
                                              population->settings));
        for (unsigned done = 0; done < count;) {
            int sent = sendmmsg(connection->fd, headers + done, count - done, 0);
            if (sent < 0) {
                connection_fail(connection, errno);
                return;
            }
            while (sent-- > 0)
                stats_count(&population->stats, population->now, BYTES_SENT,
                            headers[done++].msg_len);
        }
    } while (count == BATCH);
}

void datagram_receive(struct connection *connection)
{
    struct population *population = connection->population;
    /* Asking for more than can be there costs the kernel one more look at an empty queue. */
    size_t room = connection->in_flight.count ? connection->in_flight.count : 1;
    if (room > BATCH)
        room = BATCH;
    for (size_t index = 0; index < room; index++)
        prepare_slot(index, MAX_DATAGRAM);
    int count = recvmmsg(connection->fd, headers, (unsigned)room, 0, NULL);
    if (count < 0 && errno != EAGAIN)
        connection_fail(connection, errno);
    population->now = clock_now();
    for (int index = 0; index < count; index++) {
        stats_count(&population->stats, population->now, BYTES_RECEIVED, headers[index].msg_len);
        population_on_message(connection, payloads[index], headers[index].msg_len);
    }
}

void datagram_count_drops(struct connection *connection)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    socklen_t size = sizeof memory;
    if (!connection->single_query &&
        getsockopt(connection->fd, SOL_SOCKET, SO_MEMINFO, memory, &size) == 0 &&
        memory[SK_MEMINFO_DROPS] > 0)
        stats_count_shortage(&connection->population->stats, "its UDP receive buffer overflowed",
                             memory[SK_MEMINFO_DROPS]);
}
