/* Takes the TLS handshake of an incoming connection as far as it goes without waiting. */
#pragma once

#include "unbound/serve/connection.h"
#include "unbound/serve/next.h"

/* Unless the step `is_scheduled`, a pending client's stops before any public-key work. */
struct adtls_next adtls_step_handshake(struct adtls_connection *connection, bool is_scheduled);
