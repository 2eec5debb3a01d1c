/* The generator on OpenSSL has no DoQ. Under AWS-LC's headers this file is empty. */
#include "doq.h"

#ifndef OPENSSL_IS_AWSLC

#include <stdlib.h>

void doq_prepare(SSL_CTX *context, const struct population_settings *settings)
{
    (void)context;
    reject_population(settings, "--transport doq needs the generator on AWS-LC: `make "
                                "loadgen-aws-lc` builds build/aws-lc/bin/adtls-loadgen");
}

/* No run gets past doq_prepare, so only the linker asks for the rest. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

struct doq *doq_open(struct pipeline *pipeline, SSL *ssl, struct tokens *tokens,
                     const union address *source)
{
    abort();
}

void doq_close(struct doq *doq)
{
    abort();
}

const char *doq_read(struct doq *doq, const uint8_t *datagram, size_t size)
{
    abort();
}

const char *doq_on_timeout(struct doq *doq)
{
    abort();
}

const char *doq_write(struct doq *doq, uint8_t *datagram, size_t *size)
{
    abort();
}

size_t doq_write_goodbye(struct doq *doq, uint8_t *datagram)
{
    abort();
}

bool doq_is_ready(const struct doq *doq)
{
    abort();
}

int64_t doq_timeout(const struct doq *doq)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
#endif
