#include "unbound/context/runtime.h"

#include <pthread.h>

struct adtls_runtime adtls_runtime;

static pthread_mutex_t policy_lock = PTHREAD_MUTEX_INITIALIZER;
static struct adtls_policy *policy;

struct adtls_policy *adtls_current_policy(void)
{
    pthread_mutex_lock(&policy_lock);
    struct adtls_policy *current = adtls_policy_retain(policy);
    pthread_mutex_unlock(&policy_lock);
    return current;
}

const struct adtls_policy *adtls_configured_policy(void)
{
    return policy;
}

void adtls_publish_policy(struct adtls_policy *next)
{
    pthread_mutex_lock(&policy_lock);
    struct adtls_policy *old = policy;
    policy = next;
    pthread_mutex_unlock(&policy_lock);
    adtls_policy_release(old);
    adtls_tls_service_publish(next ? next->tls : NULL);
}
