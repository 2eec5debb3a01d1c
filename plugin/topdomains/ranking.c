#include "topdomains/ranking.h"

#include <string.h>

static void swap(struct adtls_rank *a, struct adtls_rank *b)
{
    struct adtls_rank kept = *a;
    *a = *b;
    *b = kept;
}

static void sift_up(struct adtls_ranking *ranking, unsigned at)
{
    struct adtls_rank *heap = ranking->heap;
    for (; at > 0 && heap[at].count < heap[(at - 1) / 2].count; at = (at - 1) / 2)
        swap(&heap[at], &heap[(at - 1) / 2]);
}

static void sift_down(struct adtls_ranking *ranking, unsigned at)
{
    struct adtls_rank *heap = ranking->heap;
    for (unsigned child = 2 * at + 1; child < ranking->size; at = child, child = 2 * at + 1) {
        if (child + 1 < ranking->size && heap[child + 1].count < heap[child].count)
            child++;
        if (heap[at].count <= heap[child].count)
            return;
        swap(&heap[at], &heap[child]);
    }
}

static void drop_lightest(struct adtls_ranking *ranking)
{
    ranking->slot_taken[ranking->heap[0].slot] = false;
    ranking->heap[0] = ranking->heap[--ranking->size];
    sift_down(ranking, 0);
}

/* Returns ranking->size for a zone that is not in the heap. */
static unsigned position_of(const struct adtls_ranking *ranking, uint64_t hash)
{
    unsigned at = 0;
    while (at < ranking->size && ranking->heap[at].hash != hash)
        at++;
    return at;
}

static void offer(struct adtls_ranking *ranking, unsigned k, uint64_t hash, uint32_t count,
                  const struct adtls_name *zone, enum adtls_signing signing)
{
    unsigned at = position_of(ranking, hash);
    if (at < ranking->size) {
        if (signing != ADTLS_SIGNING_UNKNOWN)
            ranking->zones[ranking->heap[at].slot].signing = signing;
        ranking->heap[at].count = count;
        sift_down(ranking, at);
        return;
    }
    if (ranking->size >= k || ranking->size == ADTLS_TOPDOMAINS_K_MAX) {
        if (ranking->size == 0 || count <= ranking->heap[0].count)
            return;
        drop_lightest(ranking);
    }
    uint32_t slot = 0;
    while (ranking->slot_taken[slot])
        slot++;
    ranking->slot_taken[slot] = true;
    adtls_name_ancestor(&ranking->zones[slot].name, zone, zone->labels);
    ranking->zones[slot].signing = signing;
    ranking->heap[ranking->size] = (struct adtls_rank){hash, count, slot};
    sift_up(ranking, ranking->size++);
}

uint32_t adtls_ranking_add(struct adtls_ranking *ranking, unsigned k, uint64_t hash,
                           const struct adtls_name *zone, enum adtls_signing signing)
{
    uint32_t count = adtls_sketch_add(&ranking->sketch, hash);
    offer(ranking, k, hash, count, zone, signing);
    return count;
}

static void estimate_again(struct adtls_ranking *ranking)
{
    for (unsigned i = 0; i < ranking->size; i++)
        ranking->heap[i].count = adtls_sketch_estimate(&ranking->sketch, ranking->heap[i].hash);
    for (unsigned i = ranking->size / 2; i > 0; i--)
        sift_down(ranking, i - 1);
}

void adtls_ranking_drain(struct adtls_ranking *into, struct adtls_ranking *from, unsigned k)
{
    if (from->sketch.total == 0)
        return;
    adtls_sketch_merge(&into->sketch, &from->sketch);
    estimate_again(into);
    for (unsigned i = 0; i < from->size; i++) {
        const struct adtls_rank *rank = &from->heap[i];
        const struct adtls_ranked_zone *zone = &from->zones[rank->slot];
        offer(into, k, rank->hash, adtls_sketch_estimate(&into->sketch, rank->hash), &zone->name,
              zone->signing);
    }
    adtls_ranking_clear(from);
}

void adtls_ranking_prune(struct adtls_ranking *ranking, unsigned k, uint32_t threshold)
{
    while (ranking->size > 0 && (ranking->size > k || ranking->heap[0].count < threshold))
        drop_lightest(ranking);
}

void adtls_ranking_halve(struct adtls_ranking *ranking)
{
    if (ranking->sketch.total == 0)
        return;
    adtls_sketch_halve(&ranking->sketch);
    estimate_again(ranking);
}

void adtls_ranking_clear(struct adtls_ranking *ranking)
{
    memset(&ranking->sketch, 0, sizeof ranking->sketch);
    memset(ranking->slot_taken, 0, sizeof ranking->slot_taken);
    ranking->size = 0;
}

bool adtls_ranking_holds(const struct adtls_ranking *ranking, uint64_t hash)
{
    return position_of(ranking, hash) < ranking->size;
}
