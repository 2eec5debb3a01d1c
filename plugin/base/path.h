/* Files by their names in the configuration, for the daemon and unbound-checkconf alike. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Where a configured path is to be found by this process. */
struct adtls_path_context {
    const char *chroot;    /* once the process is inside it, or NULL */
    const char *directory; /* for a relative path, or NULL for the current one */
};

static inline void adtls_locate(const struct adtls_path_context *context, const char *configured,
                                char *path, size_t size)
{
    if (context->chroot && strncmp(configured, context->chroot, strlen(context->chroot)) == 0)
        configured += strlen(context->chroot);
    bool relative = configured[0] != '/' && context->directory && context->directory[0];
    snprintf(path, size, "%s%s%s", relative ? context->directory : "", relative ? "/" : "",
             configured);
}
