/*
 * A worker's DoQ sockets. Unbound's threads share one table of connections, and any of them may
 * touch any. Here each socket gets a table of its own, so that a connection has one worker.
 */
#pragma once

#include "unbound/adapter/port.h"

#define ADTLS_QUIC_BATCH 32

struct doq_pkt_addr;
struct doq_table;
struct adtls_quic_io;

struct adtls_quic_path {
    struct adtls_endpoint remote, local;
    int interface;
};

struct adtls_datagram {
    struct adtls_quic_path path;
    struct adtls_cursor bytes;
};

/* Fills at most `room` ports, and returns how many the worker has. */
size_t adtls_quic_list_ports(struct worker *worker, struct adtls_port *ports, size_t room);
/* The worker's part of quic-size. */
size_t adtls_quic_allowance(const struct worker *worker);
/* For mem.quic, among Unbound's statistics. */
void adtls_quic_report_memory(const struct worker *worker, size_t before, size_t now);

/* NULL if out of memory. The table is to be freed after the port. */
struct doq_table *adtls_quic_new_table(const struct adtls_port *port);
void adtls_quic_use_table(const struct adtls_port *port, struct doq_table *table);
void adtls_quic_free_table(struct doq_table *table);
/* Unbound's own count: its structs, queries and answers. */
size_t adtls_quic_table_bytes(struct doq_table *table);
/* After work outside the socket's own event: writes what is due, and sets the timer. */
void adtls_quic_settle(const struct adtls_port *port);

/* The buffers for one worker, to be given to free. NULL if out of memory. */
struct adtls_quic_io *adtls_quic_io_create(void);
/* They stay valid until the next call. */
size_t adtls_quic_receive(struct adtls_quic_io *io, const struct adtls_port *port,
                          struct adtls_datagram datagrams[ADTLS_QUIC_BATCH]);
/* Takes the packet that Unbound is about to send, until a flush. False if it is too long. */
bool adtls_quic_queue(struct adtls_quic_io *io, struct comm_point *point, struct doq_pkt_addr *to);
void adtls_quic_flush(struct adtls_quic_io *io);

/* For this folder alone. Puts the datagram where Unbound's functions expect it. */
void adtls_quic_present(const struct adtls_port *port, const struct adtls_datagram *datagram,
                        struct doq_pkt_addr *path);
