#include "config.h"

#include "unbound/context/worker.h"

#include "util/log.h"

#define ERROR_LOG_GAP_NS (10 * ADTLS_SECOND)

_Thread_local struct adtls_worker *adtls_this_worker;

struct adtls_source adtls_worker_source_of(const struct adtls_worker *worker,
                                           const struct adtls_address *client, bool proven)
{
    const struct adtls_netblock *exempt = worker->options->exempt.items;
    for (size_t i = 0; i < worker->options->exempt.count; i++)
        if (adtls_netblock_contains(&exempt[i], client))
            return (struct adtls_source){.standing = ADTLS_EXEMPT};
    if (worker->orders.exempt.count > 0 && adtls_netblocks_find(&worker->orders.exempt, client))
        return (struct adtls_source){.standing = ADTLS_EXEMPT};
    return adtls_source_of(worker->hash_key, client, proven);
}

void adtls_report_error(struct adtls_worker *worker, enum adtls_counter counter, const char *what,
                        int error)
{
    adtls_count(worker, counter);
    if (worker->error_logged_ns &&
        adtls_elapsed(worker->error_logged_ns, worker->now_ns) < ERROR_LOG_GAP_NS) {
        verbose(VERB_ALGO, "adtls: %s: %s", what, strerror(error));
        return;
    }
    worker->error_logged_ns = worker->now_ns;
    log_err("adtls: %s: %s", what, strerror(error));
}
