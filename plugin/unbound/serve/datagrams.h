/* Room for the UDP queries of one read, and then for their answers. */
#pragma once

struct adtls_datagrams;

/* Null if memory is short. free() ends it. */
struct adtls_datagrams *adtls_datagrams_create(void);
