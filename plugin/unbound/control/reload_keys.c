/* The command only asks. fast_reload's thread does the work, and writes the reply. */
#include "unbound/control/control.h"
#include "unbound/hooks.h"

static bool requested;

void adtls_command_reload_keys(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    (void)out, (void)worker, (void)arguments;
    requested = true;
}

int adtls_hook_keys_requested(void)
{
    bool was_requested = requested;
    requested = false;
    return was_requested;
}
