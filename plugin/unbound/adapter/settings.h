/* What the daemon and unbound-checkconf both read of Unbound's own options. */
#pragma once

#include "tls/key_files.h"

struct config_file;

/* The caller frees `tickets`, which is NULL if out of memory. */
struct adtls_key_files adtls_config_key_files(const struct config_file *cfg);

/* Logs what defeats adtls. `allowed_suites` is as from adtls_probe_suites. */
void adtls_config_warn(const struct config_file *cfg, unsigned allowed_suites);
/* Logs each key file that this process, without privileges and inside `chroot`, cannot read. */
void adtls_config_warn_of_reach(const struct config_file *cfg, const char *chroot);
