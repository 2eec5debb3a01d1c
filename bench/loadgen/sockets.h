/* A client's socket, and its options. */
#ifndef LOADGEN_SOCKETS_H
#define LOADGEN_SOCKETS_H

#include "settings.h"

/* Begins to connect from the source address whose turn it is. Gives 0 or an errno. Unless `*fd` is
 * negative, the caller closes it either way. */
int socket_connect(int *fd, const struct population_settings *settings, uint64_t source_turn);
/* Closing it will send a reset, which leaves no port in TIME_WAIT. */
void socket_reset_on_close(int fd);
bool socket_syn_carried_data(int fd);
/* Says whether this errno means that our own machine ran out of something. */
bool socket_is_shortage(int error);

#endif
