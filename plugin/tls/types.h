/* The library's objects, which code outside this folder passes along and never looks into. */
#pragma once

struct ssl_st;     /* one connection's TLS state */
struct ssl_ctx_st; /* a listener's */
struct x509_st;
