/* What comes before any TLS work: a PROXYv2 header, and the wait for a whole hello. */
#pragma once

#include "unbound/serve/connection.h"
#include "unbound/serve/next.h"

/* Reads no byte beyond the header. After false, *next says what the connection needs first. */
bool adtls_get_past_proxy_header(struct adtls_connection *connection, struct adtls_next *next);

/* Only peeks at the hello. */
struct adtls_next adtls_look_for_hello(struct adtls_connection *connection);
