#pragma once

#include "unbound/context/policy.h"

/* The callbacks read the worker's policy when they run, so they outlast a reload. */
void adtls_install_callbacks(SSL_CTX *context, const struct adtls_policy *policy);
