/* The library's name, and its objects, which other folders pass along and never look into. */
#pragma once

struct ssl_st;     /* one connection's TLS state */
struct ssl_ctx_st; /* a listener's */
struct x509_st;

extern const char adtls_library_name[];
const char *adtls_library_version(void);
