/* What the daemon and unbound-checkconf both read of Unbound's own options. */
#pragma once

#include "tls/key_files.h"

struct config_file;

/* The caller frees `tickets`, which is NULL if out of memory. */
struct adtls_key_files adtls_config_key_files(const struct config_file *cfg);
