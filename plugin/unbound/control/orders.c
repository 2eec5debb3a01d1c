/* The commands that block, exempt, protect and drain. */
#include "config.h"

#include "util/log.h"

#include "unbound/context/roll_call.h"
#include "unbound/control/control.h"
#include "unbound/operator/draining.h"
#include "unbound/operator/following.h"

static bool give(FILE *out, struct adtls_worker *worker, const char *command, adtls_order *order,
                 const char *arguments)
{
    struct adtls_error line;
    if (!adtls_give_order(worker, order, arguments, &line)) {
        fprintf(out, "error %s\n", line.text);
        return false;
    }
    adtls_fail(&line, "%s%s%s", command, arguments[0] ? " " : "", arguments);
    log_info("adtls: ordered: %s", line.text);
    return true;
}

#define ORDER(name)                                                                                \
    void adtls_command_##name(FILE *out, struct adtls_worker *worker, const char *arguments)       \
    {                                                                                              \
        if (give(out, worker, "adtls_" #name, adtls_order_##name, arguments))                      \
            fprintf(out, "ok\n");                                                                  \
    }

ORDER(block)
ORDER(unblock)
ORDER(exempt)
ORDER(unexempt)

void adtls_command_zone(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    if (worker->options->topdomains == ADTLS_TOPDOMAINS_OFF)
        fprintf(out, "error adtls-topdomains is off\n");
    else if (give(out, worker, "adtls_zone", adtls_order_zone, arguments))
        fprintf(out, "ok\n");
}

static void count_astray(struct adtls_worker *worker, void *count)
{
    for (size_t i = 0; i < worker->listener_count; i++)
        *(size_t *)count +=
            adtls_port_is_listening(&worker->listeners[i].port) == adtls_is_draining(worker);
}

void adtls_command_drain(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    if (!give(out, worker, "adtls_drain", adtls_order_drain, arguments))
        return;
    size_t astray = 0;
    if (adtls_call_all_workers(worker, count_astray, &astray) > 0 || astray > 0) {
        fprintf(out, "error not every port has followed yet; see the log, and ask again\n");
        return;
    }
    fprintf(out, "ok\n");
    if (adtls_is_draining(worker))
        adtls_draining_print(out, worker);
}
