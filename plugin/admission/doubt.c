#include "admission/doubt.h"

/* So a forger gets a few handshakes a second, and none if it asks for more. */
#define MOST_TRUSTED 16
#define MOST_REMEMBERED (16 * MOST_TRUSTED)
#define HALF_LIFE_NS (2 * ADTLS_SECOND)
/* Of work in the queue. A few newcomers that come together are no load. */
#define LONGEST_QUEUE_NS (20 * ADTLS_MILLISECOND)

static void fade(struct adtls_doubt *doubt, uint64_t now_ns)
{
    uint64_t halvings = adtls_elapsed(doubt->halved_ns, now_ns) / HALF_LIFE_NS;
    doubt->claims = halvings < 16 ? doubt->claims >> halvings : 0;
    doubt->halved_ns += halvings * HALF_LIFE_NS;
}

/* One that may be forged must never be the cause of another's eviction. */
static bool is_anything_short(const struct adtls_scheduler *scheduler,
                              const struct adtls_slots *slots)
{
    const struct adtls_newcomers *waiting = &scheduler->for_handshake;
    const struct adtls_room *room = slots->room;
    return waiting->queue.size * waiting->full_cost_ns > LONGEST_QUEUE_NS ||
           slots->resource.used + room->resource.used >= slots->resource.capacity ||
           room->resource.used >= room->most_handshakes / 2;
}

bool adtls_doubt_trusts(struct adtls_doubt *doubt, const struct adtls_scheduler *scheduler,
                        const struct adtls_slots *slots, uint64_t now_ns)
{
    fade(doubt, now_ns);
    doubt->claims += doubt->claims < MOST_REMEMBERED;
    return doubt->claims <= MOST_TRUSTED && !is_anything_short(scheduler, slots);
}

void adtls_doubt_note_proof(struct adtls_doubt *doubt, unsigned claims)
{
    doubt->claims -= claims < doubt->claims ? claims : doubt->claims;
}
