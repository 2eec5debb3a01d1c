#include "stream/wire.h"

#include <errno.h>
#include <sys/socket.h>

static enum adtls_io outcome(ssize_t moved, size_t *size)
{
    if (moved <= 0)
        return moved < 0 && (errno == EAGAIN || errno == EINTR) ? ADTLS_IO_BLOCKED : ADTLS_IO_ENDED;
    *size = (size_t)moved;
    return ADTLS_IO_DONE;
}

enum adtls_io adtls_wire_receive(const struct adtls_wire *wire, uint8_t *bytes, size_t *size)
{
    return outcome(recv(wire->fd, bytes, *size, 0), size);
}

enum adtls_io adtls_wire_write(const struct adtls_wire *wire, const uint8_t *bytes, size_t *size)
{
    return outcome(send(wire->fd, bytes, *size, MSG_NOSIGNAL), size);
}

void adtls_wire_end_output(const struct adtls_wire *wire)
{
    shutdown(wire->fd, SHUT_WR);
}
