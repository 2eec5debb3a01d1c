/* A thread that calls one function at a fixed interval. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

struct adtls_periodic {
    const char *name;
    uint64_t interval_ns;
    void (*run)(struct adtls_periodic *periodic);
    void (*finish)(struct adtls_periodic *periodic); /* on the same thread; may be NULL */
    bool started;
    pthread_t thread;
    sem_t stop;
};

bool adtls_periodic_start(struct adtls_periodic *periodic);
/* False if the thread hangs. It is left behind, and what it uses must not be freed. */
bool adtls_periodic_stop(struct adtls_periodic *periodic);
