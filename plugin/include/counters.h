#pragma once

/*
 * Every counter: its symbol, its name after "adtls." in the statistics, and its meaning.
 * The position is part of the shared-memory layout, so a new counter goes at the end.
 */
/* clang-format off */
#define ADTLS_COUNTER_TABLE(X) \
    X(QUERIES, "queries", "queries handled, on any transport") \
    X(FULL, "handshakes.full", "full handshakes completed") \
    X(RESUMED, "handshakes.resumed", "resumed handshakes completed") \
    X(FAILED, "handshakes.failed", "handshakes that broke off or timed out") \
    X(REFUSED, "handshakes.refused", "newcomers refused, for any cause") \
    X(SUITE_AES256, "suite.aes256", "handshakes with TLS_AES_256_GCM_SHA384") \
    X(SUITE_CHACHA20, "suite.chacha20", "handshakes with TLS_CHACHA20_POLY1305_SHA256") \
    X(SUITE_AES128, "suite.aes128", "handshakes with TLS_AES_128_GCM_SHA256") \
    X(SUITE_OTHER, "suite.other", "handshakes with another TLS 1.3 suite") \
    X(SUITE_TLS12, "suite.tls12", "handshakes with TLS 1.2") \
    X(GROUP_X25519, "group.x25519", "handshakes with X25519") \
    X(GROUP_P256, "group.p256", "handshakes with P-256") \
    X(GROUP_P384, "group.p384", "handshakes with P-384") \
    X(GROUP_FFDHE, "group.ffdhe", "handshakes with a finite-field group") \
    X(GROUP_PQ, "group.pq", "handshakes with a post-quantum group") \
    X(GROUP_OTHER, "group.other", "handshakes with another group, or none") \
    X(REFUSED_OVERLOAD, "refused.overload", "could not have been served in time") \
    X(REFUSED_NO_SLOT, "refused.no_slot", "no slot could be freed in time") \
    X(REFUSED_NO_DESCRIPTOR, "refused.no_descriptor", "the process was out of descriptors") \
    X(REFUSED_GROUP, "refused.group", "offered only finite-field groups above 3072 bits") \
    X(REFUSED_PROXY, "refused.proxy", "a bad PROXYv2 header, or a proxy that is not allowed") \
    X(CLOSED_STALLED, "closed.stalled", "stalled handshakes closed to make room") \
    X(CLOSED_IDLE, "closed.idle", "idle connections closed to make room") \
    X(CLOSED_UNREAD, "closed.unread", "connections closed because stream-wait-size was full") \
    X(GROUP_STEERED, "steered.group", "clients steered away from a dear group") \
    X(SECOND_CERTIFICATE, "steered.certificate", "handshakes signed with the second key") \
    X(FALSE_TICKETS, "steered.ticket", "unusable tickets sent back to the queue") \
    X(SERVFAIL, "requestlist.servfail", "SERVFAILs sent in place of closing a connection") \
    X(DRY_AES256, "dry_run.suite.aes256", "would have been moved to AES-256") \
    X(DRY_CHACHA20, "dry_run.suite.chacha20", "would have been moved to ChaCha20") \
    X(DRY_AES128, "dry_run.suite.aes128", "would have been moved to AES-128") \
    X(DRY_GROUP, "dry_run.group", "would have been steered to another group") \
    X(DRY_REFUSED_GROUP, "dry_run.refused_group", "would have been refused for its groups") \
    X(DRY_CERTIFICATE, "dry_run.certificate", "would have been given the second certificate") \
    X(DRY_QUEUED, "dry_run.queued", "met a standing queue: would have been hurried or refused") \
    X(DRY_SLOTS_FULL, "dry_run.slots_full", "took the last slot: room would have been made") \
    X(DRY_SERVFAIL, "dry_run.servfail", "would have got SERVFAIL and kept its connection") \
    X(ZONE_ATTACKS, "zones.attacks", "attacks on a zone that have begun") \
    X(ZONE_REFUSED, "zones.refused", "lookups in a throttled zone that were failed") \
    X(ZONE_SYNTHESIZED, "zones.synthesized", "NXDOMAINs answered on the short path") \
    X(ZONE_UNVALIDATED, "zones.unvalidated", "validations that selective mode left out") \
    X(CLOSED_BUSY, "closed.busy", "busy connections closed because their source held most slots") \
    X(CLOSED_NO_QUERY, "closed.no_query", "connections that sent much and asked nothing") \
    X(DEFERRED, "deferred", "times that a heavy source's connection was left unread for a pass") \
    X(DENIED, "access.denied", "connections closed because access control denies them") \
    X(OVER_LIMIT, "access.connection_limit", "connections closed by tcp-connection-limit") \
    X(UNWELCOME_CLOSED, "access.no_room", "refused clients' connections that found no room") \
    X(UNWELCOME_QUERIES, "access.queries", "queries on refused clients' connections") \
    X(UNWELCOME_TIME, "access.microseconds", "time spent on denied and refused connections") \
    X(LOOKUPS_EVICTED, "requestlist.evicted", "lookups dropped because their source held most") \
    X(LOOKUPS_HELD_BACK, "requestlist.held_back", "queries failed to spare others' lookups") \
    X(LOOKUPS_JOINED, "requestlist.joined", "light sources' queries let past the reply limit") \
    X(ACCEPT_ERRORS, "errors.accept", "accept calls that failed") \
    X(MEMORY_ERRORS, "errors.memory", "connections lost for want of memory") \
    X(DRY_DENIED, "dry_run.denied", "would have been closed before any TLS work") \
    X(DRY_NO_QUERY, "dry_run.no_query", "would have been closed for asking nothing") \
    X(DRY_REQUEST_LIST, "dry_run.request_list", "would have been decided by source") \
    X(ZONE_PREFERRED, "zones.preferred", "lookups in a throttled zone that passed heavier sources") \
    X(BLOCKED, "access.blocked", "connections closed by adtls_block") \
    X(BLOCKED_QUERIES, "access.blocked_queries", "queries dropped by adtls_block") \
    X(CLOSED_DRAINED, "closed.drained", "connections closed by adtls_drain") \
    X(OVER_UDP, "transport.udp", "queries over UDP") \
    X(OVER_TCP, "transport.tcp", "queries over plain TCP") \
    X(OVER_DOT, "transport.dot", "queries over TLS") \
    X(OVER_DOH, "transport.doh", "queries over HTTP/2") \
    X(OVER_DOQ, "transport.doq", "queries over QUIC") \
    X(CACHE_HIT, "cache.hit", "queries that needed no lookup") \
    X(CACHE_MISS, "cache.miss", "queries that needed a lookup") \
    X(ANSWER_NOERROR, "answers.noerror", "answers with NOERROR") \
    X(ANSWER_FORMERR, "answers.formerr", "answers with FORMERR") \
    X(ANSWER_SERVFAIL, "answers.servfail", "answers with SERVFAIL") \
    X(ANSWER_NXDOMAIN, "answers.nxdomain", "answers with NXDOMAIN") \
    X(ANSWER_NOTIMP, "answers.notimp", "answers with NOTIMP") \
    X(ANSWER_REFUSED, "answers.refused", "answers with REFUSED") \
    X(ANSWER_OTHER, "answers.other", "answers with another rcode") \
    X(RELOADS_APPLIED, "reloads.applied", "reloads and renewals of keys that were applied") \
    X(RELOADS_FAILED, "reloads.failed", "reloads and renewals of keys that failed, even in part") \
    X(DOQ_HANDSHAKES, "doq.handshakes", "completed handshakes on DoQ") \
    X(DOQ_RETRIES, "doq.retries", "Retry packets, which ask a DoQ client to prove its address")

/* clang-format on */

enum adtls_counter {
#define X(symbol, name, meaning) ADTLS_COUNT_##symbol,
    ADTLS_COUNTER_TABLE(X)
#undef X
    ADTLS_COUNTERS
};

/* Room in the layout, so that a new counter does not move anything. */
#define ADTLS_COUNTER_ROOM 96
_Static_assert(ADTLS_COUNTERS <= ADTLS_COUNTER_ROOM, "the layout needs a new version");

static inline const char *adtls_counter_name(enum adtls_counter counter)
{
#define X(symbol, name, meaning) name,
    static const char *const names[] = {ADTLS_COUNTER_TABLE(X)};
#undef X
    return names[counter];
}
