/* Moves a DoQ client on by a datagram, or by a decision of the scheduler's. */
#pragma once

#include "unbound/quic/client.h"

/* It may be held for later, and the client may be closed. With `more`, another of its follows. */
void adtls_quic_drive(struct adtls_quic_client *client, const struct adtls_datagram *datagram,
                      bool more);

extern const struct adtls_transport adtls_quic_callbacks;
