/*
 * The contents of adtls-shm-file: a copy of the shared figures, in the machine's byte order.
 * It is rewritten in place, so a reader that finds a wrong checksum reads again.
 */
#pragma once

#include "shared.h"

#define ADTLS_SNAPSHOT_MAGIC UINT64_C(0x676966736c746461) /* "adtlsfig" */
#define ADTLS_SNAPSHOT_VERSION 1
#define ADTLS_SNAPSHOT_INTERVAL_NS UINT64_C(200000000)

struct adtls_snapshot {
    uint64_t magic, version;
    uint64_t size;     /* of the whole snapshot; new fields go at the end, in the same version */
    uint64_t checksum; /* of the bytes after this field */
    uint64_t pid;
    uint64_t started_unix_ns, written_unix_ns;
    uint64_t written_ns; /* CLOCK_MONOTONIC, as are the times in the sections */
    struct adtls_state state;
    struct adtls_settings settings;
    struct adtls_reading reading;
    uint64_t connections, waiting;
    uint64_t counters[ADTLS_COUNTER_ROOM]; /* summed over the workers */
    struct adtls_flooded flooded;
    /* An earlier daemon's snapshot ends before some of these, which then count as zero. */
    char tls_library[16], tls_library_version[32];
    uint64_t draining;
    struct adtls_histogram histograms[ADTLS_HISTOGRAM_ROOM]; /* summed over the workers */
    struct adtls_renewal renewal;
    struct adtls_quic_totals quic;
};

#define ADTLS_SMALLEST_SNAPSHOT offsetof(struct adtls_snapshot, tls_library)

/* FNV-1a. It catches a torn or damaged copy, and is no defence against forgery. */
static inline uint64_t adtls_snapshot_checksum(const void *snapshot, size_t size)
{
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    for (size_t i = offsetof(struct adtls_snapshot, pid); i < size; i++)
        sum = (sum ^ ((const uint8_t *)snapshot)[i]) * UINT64_C(0x100000001b3);
    return sum;
}
