/* A datagram for which there is no connection: who is dropped, asked for proof, or queued. */
#pragma once

#include "unbound/quic/client.h"

void adtls_quic_arrive(struct adtls_quic_port *port, const struct adtls_datagram *datagram);
