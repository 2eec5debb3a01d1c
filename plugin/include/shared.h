/*
 * The memory that the workers, the monitor and the control commands share. It is an anonymous
 * mapping, so no other process can reach it. Each field has one writer, and nothing locks.
 * Times are nanoseconds of CLOCK_MONOTONIC.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "counters.h"
#include "flooded.h"
#include "histograms.h"
#include "level.h"

#define ADTLS_SHARED_MAGIC UINT64_C(0x6d6873736c746461) /* "adtlsshm" */
#define ADTLS_SHARED_VERSION 1
#define ADTLS_MAX_WORKERS 256
#define ADTLS_MAX_WINDOW_SECONDS 60
#define ADTLS_SAMPLE_INTERVAL_NS UINT64_C(100000000)

typedef _Atomic uint64_t adtls_word;

/* A section holds one struct behind a sequence number, which is odd during a write. */
#define ADTLS_SECTION_WORDS(type) (1 + sizeof(type) / sizeof(uint64_t))

enum adtls_signal {
    ADTLS_SIGNAL_CPU,
    ADTLS_SIGNAL_THROUGHPUT,
};

/* The operator's options for the monitor. */
struct adtls_settings {
    uint64_t signal;
    uint64_t window_ns;
    uint64_t hold_ns;
    double capacity; /* answers per second, all workers together */
    double balanced_at, fast_at;
    double strong_below, balanced_below;
};

/* What the monitor found. A load of 1 is saturation. */
struct adtls_reading {
    uint64_t heartbeat_ns;
    uint64_t level;
    double load;
    double worker_load[ADTLS_MAX_WORKERS];
};

/* What the daemon made of the reading, the options and any override. */
struct adtls_state {
    uint64_t enabled, dry_run;
    uint64_t level, cause;
    uint64_t override_ends_ns; /* 0 without an override, or for one without an end */
    uint64_t level_changes;
    uint64_t workers;
};

/* What the reloads have left in force. */
struct adtls_renewal {
    uint64_t last_reload_failed;
    uint64_t first_expires, second_expires; /* Unix seconds; 0 without that certificate */
};

/* Written by its worker alone, and a cache line apart from the others. */
struct adtls_worker_figures {
    _Alignas(64) adtls_word run; /* 0 while stopped; another value after each reload */
    adtls_word cpu_clock;        /* the thread's clockid_t, stored before `run` */
    adtls_word tick_due_ns;      /* when the event loop should next report */
    adtls_word lag_ns;           /* time so far in which work was kept waiting */
    adtls_word connections;
    adtls_word waiting; /* newcomers without a slot */
    adtls_word counters[ADTLS_COUNTER_ROOM];
};

/* Likewise. They lie apart because the struct above cannot grow. */
struct adtls_worker_histograms {
    _Alignas(64) struct adtls_live_histogram {
        adtls_word sum_us;
        adtls_word buckets[ADTLS_BUCKETS];
    } of[ADTLS_HISTOGRAM_ROOM];
};

struct adtls_worker_quic {
    _Alignas(64) adtls_word connections; /* a part of the worker's `connections` */
    adtls_word bytes;
};

struct adtls_quic_totals {
    uint64_t connections, bytes;
};

struct adtls_shared {
    uint64_t magic, version, size;
    adtls_word workers_seen; /* never shrinks, so that no count is lost to a reload */
    adtls_word verdict;      /* level and cause in one word, for the handshake to read */
    _Alignas(64) adtls_word settings[ADTLS_SECTION_WORDS(struct adtls_settings)]; /* by worker 0 */
    adtls_word state[ADTLS_SECTION_WORDS(struct adtls_state)];                    /* by worker 0 */
    adtls_word reading[ADTLS_SECTION_WORDS(struct adtls_reading)]; /* by the monitor */
    struct adtls_worker_figures workers[ADTLS_MAX_WORKERS];
    adtls_word flooded[ADTLS_SECTION_WORDS(struct adtls_flooded)]; /* by one worker at a time */
    adtls_word draining;                                           /* by worker 0 */
    struct adtls_worker_histograms histograms[ADTLS_MAX_WORKERS];
    adtls_word renewal[ADTLS_SECTION_WORDS(struct adtls_renewal)]; /* by worker 0 */
    struct adtls_worker_quic quic[ADTLS_MAX_WORKERS];
};

static inline bool adtls_shared_is_valid(const struct adtls_shared *shared)
{
    return shared->magic == ADTLS_SHARED_MAGIC && shared->version == ADTLS_SHARED_VERSION &&
           shared->size >= sizeof *shared;
}

static inline uint64_t adtls_load(const adtls_word *word)
{
    return atomic_load_explicit(word, memory_order_acquire);
}

static inline void adtls_store(adtls_word *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

/* For the word's one writer, which needs no locked instruction. */
static inline void adtls_add(adtls_word *word, int64_t amount)
{
    adtls_store(word, atomic_load_explicit(word, memory_order_relaxed) + (uint64_t)amount);
}

static inline void adtls_section_write(adtls_word *section, const void *value, size_t size)
{
    adtls_add(&section[0], 1);
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
        uint64_t word;
        memcpy(&word, (const char *)value + i * sizeof word, sizeof word);
        adtls_store(&section[1 + i], word);
    }
    adtls_add(&section[0], 1);
}

/* Never waits for the writer, which may hang. After false, *value is not to be used. */
static inline bool adtls_section_read(const adtls_word *section, void *value, size_t size)
{
    for (int attempt = 0; attempt < 16; attempt++) {
        uint64_t sequence = adtls_load(&section[0]);
        for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
            uint64_t word = adtls_load(&section[1 + i]);
            memcpy((char *)value + i * sizeof word, &word, sizeof word);
        }
        if (sequence % 2 == 0 && adtls_load(&section[0]) == sequence)
            return true;
    }
    return false;
}

static inline size_t adtls_workers_seen(const struct adtls_shared *shared)
{
    uint64_t seen = adtls_load(&shared->workers_seen);
    return seen < ADTLS_MAX_WORKERS ? seen : ADTLS_MAX_WORKERS;
}

static inline uint64_t adtls_total(const struct adtls_shared *shared, enum adtls_counter counter)
{
    uint64_t total = 0;
    for (size_t i = 0; i < adtls_workers_seen(shared); i++)
        total += adtls_load(&shared->workers[i].counters[counter]);
    return total;
}
