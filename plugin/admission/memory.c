#include "admission/memory.h"

#include "admission/slots.h"

#define SURVEY_SIZE 256

static uint64_t burden_of(const struct adtls_client *client, size_t bytes)
{
    struct adtls_holding holding = adtls_holding_of_claim(&client->claim);
    return client->source.standing == ADTLS_EXEMPT      ? 0
           : client->source.standing == ADTLS_UNWELCOME ? UINT64_MAX
                                                        : bytes * adtls_holding_weight(&holding);
}

struct adtls_victim adtls_memory_victim(const struct adtls_memory_plan *plan,
                                        struct adtls_slots *slots, size_t pending_bytes,
                                        size_t (*held)(const struct adtls_client *))
{
    const struct adtls_resource *holders =
        pending_bytes > plan->pending_bytes || slots->resource.used == 0 ? &slots->room->resource
                                                                         : &slots->resource;
    struct adtls_client *heaviest = NULL, *client;
    uint64_t most = 0;
    slots->surveys++;
    for (size_t i = 0; (client = adtls_client_claiming(
                            adtls_resource_sample(holders, SURVEY_SIZE, slots->surveys, i)));
         i++) {
        uint64_t burden = burden_of(client, held(client));
        if (!heaviest || burden > most) {
            most = burden;
            heaviest = client;
        }
    }
    return (struct adtls_victim){heaviest, ADTLS_EVICTED_UNREAD};
}
