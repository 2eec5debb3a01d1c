/* A count-min sketch (Cormode and Muthukrishnan) over keyed 64-bit hashes.
 *
 * An estimate is never too low. It is too high by more than total * e / WIDTH with a
 * probability of at most e^-DEPTH. A zeroed sketch is empty. */
#pragma once

#include <stdint.h>

#define ADTLS_SKETCH_DEPTH 4
#define ADTLS_SKETCH_WIDTH 1024

struct adtls_sketch {
    uint32_t total;
    uint32_t cells[ADTLS_SKETCH_DEPTH][ADTLS_SKETCH_WIDTH];
};

/* Counts one event and returns the new estimate. */
uint32_t adtls_sketch_add(struct adtls_sketch *sketch, uint64_t hash);
uint32_t adtls_sketch_estimate(const struct adtls_sketch *sketch, uint64_t hash);
void adtls_sketch_merge(struct adtls_sketch *restrict into,
                        const struct adtls_sketch *restrict from);
void adtls_sketch_halve(struct adtls_sketch *sketch);
