#include "operator/traffic.h"

#include <string.h>

#define IPV4_MARK 4
#define IPV6_MARK 6
/* About what an answer costs, and what a refused newcomer would have. */
#define DATAGRAM_MICROSECONDS 6
#define REFUSAL_MICROSECONDS 200

uint64_t adtls_subnet_of(const struct adtls_address *address)
{
    bool ipv4 = adtls_address_is_ipv4(address);
    uint8_t bytes[sizeof(uint64_t)] = {ipv4 ? IPV4_MARK : IPV6_MARK};
    if (ipv4)
        memcpy(bytes + 1, address->bytes + 12, 3);
    else
        memcpy(bytes + 1, address->bytes, 7);
    uint64_t subnet;
    memcpy(&subnet, bytes, sizeof subnet);
    return subnet;
}

struct adtls_netblock adtls_subnet_netblock(uint64_t subnet)
{
    uint8_t bytes[sizeof subnet];
    memcpy(bytes, &subnet, sizeof subnet);
    struct adtls_address address = {0};
    if (bytes[0] == IPV4_MARK) {
        address.bytes[10] = address.bytes[11] = 0xff;
        memcpy(address.bytes + 12, bytes + 1, 3);
    } else {
        memcpy(address.bytes, bytes + 1, 7);
    }
    return adtls_prefix_of(&address, ADTLS_SUBNET);
}

static uint32_t period_at(uint64_t now_ns)
{
    return (uint32_t)(now_ns / ADTLS_TRAFFIC_PERIOD_NS);
}

uint64_t adtls_traffic_count(const struct adtls_subnet_traffic *entry, enum adtls_figure figure,
                             uint64_t now_ns)
{
    uint32_t period = period_at(now_ns);
    if (period > entry->period)
        return period == entry->period + 1 ? entry->counts[0][figure] : 0;
    return (uint64_t)entry->counts[0][figure] + entry->counts[1][figure];
}

uint64_t adtls_traffic_microseconds(const uint64_t figures[ADTLS_RECENT_FIGURES])
{
    return figures[ADTLS_MICROSECONDS] + figures[ADTLS_DATAGRAMS] * DATAGRAM_MICROSECONDS +
           figures[ADTLS_REFUSALS] * REFUSAL_MICROSECONDS;
}

static uint64_t weight_of(const struct adtls_subnet_traffic *entry, uint64_t now_ns)
{
    uint64_t figures[ADTLS_RECENT_FIGURES];
    for (enum adtls_figure figure = 0; figure < ADTLS_RECENT_FIGURES; figure++)
        figures[figure] = adtls_traffic_count(entry, figure, now_ns);
    return adtls_traffic_microseconds(figures);
}

static struct adtls_subnet_traffic *entry_for(struct adtls_traffic *traffic, uint64_t subnet,
                                              uint64_t now_ns)
{
    struct adtls_subnet_traffic *set =
        traffic->sets[adtls_subnet_set(subnet, traffic->salt, ADTLS_TRAFFIC_SETS)];
    for (size_t i = 0; i < ADTLS_TRAFFIC_WAYS; i++)
        if (set[i].subnet == subnet)
            return &set[i];
    struct adtls_subnet_traffic *lightest = set;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < ADTLS_TRAFFIC_WAYS; i++) {
        uint64_t weight = set[i].subnet ? 1 + weight_of(&set[i], now_ns) : 0;
        if (weight < least) {
            least = weight;
            lightest = &set[i];
        }
    }
    *lightest = (struct adtls_subnet_traffic){.subnet = subnet};
    return lightest;
}

static void add(struct adtls_subnet_traffic *entry, enum adtls_figure figure, uint32_t amount,
                uint32_t period)
{
    if (period > entry->period) {
        for (size_t i = 0; i < ADTLS_RECENT_FIGURES; i++) {
            entry->counts[1][i] = period == entry->period + 1 ? entry->counts[0][i] : 0;
            entry->counts[0][i] = 0;
        }
        entry->period = period;
    }
    entry->counts[0][figure] += amount;
}

void adtls_traffic_add(struct adtls_traffic *traffic, uint64_t subnet, enum adtls_figure figure,
                       uint32_t amount, uint64_t now_ns)
{
    add(entry_for(traffic, subnet, now_ns), figure, amount, period_at(now_ns));
    add(&traffic->total, figure, amount, period_at(now_ns));
}

void adtls_traffic_wipe_some(struct adtls_traffic *traffic, uint64_t now_ns)
{
    struct adtls_subnet_traffic *set = traffic->sets[traffic->next_to_wipe++ % ADTLS_TRAFFIC_SETS];
    for (size_t i = 0; i < ADTLS_TRAFFIC_WAYS; i++)
        if (set[i].subnet && period_at(now_ns) > set[i].period + 1)
            set[i] = (struct adtls_subnet_traffic){0};
}
