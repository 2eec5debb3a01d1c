#include "topdomains/sketch.h"

#define BITS_PER_ROW 16

_Static_assert(64 / BITS_PER_ROW >= ADTLS_SKETCH_DEPTH, "each row needs hash bits of its own");

static unsigned column(uint64_t hash, unsigned row)
{
    return (uint16_t)(hash >> (row * BITS_PER_ROW)) % ADTLS_SKETCH_WIDTH;
}

uint32_t adtls_sketch_add(struct adtls_sketch *sketch, uint64_t hash)
{
    /* No cell exceeds the total, so this keeps them all from wrapping. */
    if (sketch->total < UINT32_MAX) {
        sketch->total++;
        for (unsigned row = 0; row < ADTLS_SKETCH_DEPTH; row++)
            sketch->cells[row][column(hash, row)]++;
    }
    return adtls_sketch_estimate(sketch, hash);
}

uint32_t adtls_sketch_estimate(const struct adtls_sketch *sketch, uint64_t hash)
{
    uint32_t least = UINT32_MAX;
    for (unsigned row = 0; row < ADTLS_SKETCH_DEPTH; row++) {
        uint32_t cell = sketch->cells[row][column(hash, row)];
        least = cell < least ? cell : least;
    }
    return least;
}

void adtls_sketch_merge(struct adtls_sketch *restrict into,
                        const struct adtls_sketch *restrict from)
{
    while (into->total > UINT32_MAX - from->total)
        adtls_sketch_halve(into);
    into->total += from->total;
    for (unsigned row = 0; row < ADTLS_SKETCH_DEPTH; row++)
        for (unsigned i = 0; i < ADTLS_SKETCH_WIDTH; i++)
            into->cells[row][i] += from->cells[row][i];
}

void adtls_sketch_halve(struct adtls_sketch *sketch)
{
    sketch->total /= 2;
    for (unsigned row = 0; row < ADTLS_SKETCH_DEPTH; row++)
        for (unsigned i = 0; i < ADTLS_SKETCH_WIDTH; i++)
            sketch->cells[row][i] /= 2;
}
