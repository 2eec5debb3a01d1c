#include "tls/groups.h"

const struct adtls_group adtls_groups[ADTLS_KNOWN_GROUPS] = {
    {0x001d, "X25519", ADTLS_CHEAP, ADTLS_COUNT_GROUP_X25519},
    {0x0017, "P-256", ADTLS_CHEAP, ADTLS_COUNT_GROUP_P256},
    {0x0018, "P-384", ADTLS_DEAR, ADTLS_COUNT_GROUP_P384},
    {0x0019, "P-521", ADTLS_DEAR, ADTLS_COUNT_GROUP_OTHER},
    {0x001e, "X448", ADTLS_DEAR, ADTLS_COUNT_GROUP_OTHER},
    {0x001f, "brainpoolP256r1tls13", ADTLS_DEAR, ADTLS_COUNT_GROUP_OTHER},
    {0x0020, "brainpoolP384r1tls13", ADTLS_DEAR, ADTLS_COUNT_GROUP_OTHER},
    {0x0021, "brainpoolP512r1tls13", ADTLS_DEAR, ADTLS_COUNT_GROUP_OTHER},
    {0x0100, "ffdhe2048", ADTLS_DEAR, ADTLS_COUNT_GROUP_FFDHE},
    {0x0101, "ffdhe3072", ADTLS_DEAR, ADTLS_COUNT_GROUP_FFDHE},
    {0x0102, "ffdhe4096", ADTLS_LARGE, ADTLS_COUNT_GROUP_FFDHE},
    {0x0103, "ffdhe6144", ADTLS_LARGE, ADTLS_COUNT_GROUP_FFDHE},
    {0x0104, "ffdhe8192", ADTLS_LARGE, ADTLS_COUNT_GROUP_FFDHE},
    {0x0200, "MLKEM512", ADTLS_POST_QUANTUM, ADTLS_COUNT_GROUP_PQ},
    {0x0201, "MLKEM768", ADTLS_POST_QUANTUM, ADTLS_COUNT_GROUP_PQ},
    {0x0202, "MLKEM1024", ADTLS_POST_QUANTUM, ADTLS_COUNT_GROUP_PQ},
    {0x11eb, "SecP256r1MLKEM768", ADTLS_POST_QUANTUM, ADTLS_COUNT_GROUP_PQ},
    {0x11ec, "X25519MLKEM768", ADTLS_POST_QUANTUM, ADTLS_COUNT_GROUP_PQ},
    {0x11ed, "SecP384r1MLKEM1024", ADTLS_POST_QUANTUM, ADTLS_COUNT_GROUP_PQ},
    {0x6399, "x25519_kyber768", ADTLS_POST_QUANTUM, ADTLS_COUNT_GROUP_PQ},
};

#define PRICE(price) (1U << (price))
#define ANY_PRICE (~0U)

/* The groups that both sides have, as bits by their place in the server's order. */
struct common_groups {
    const struct adtls_accepted_groups *accepted;
    uint32_t listed, shared;
    const struct adtls_group *first_share;
    bool has_unknown_share;
};

const struct adtls_group *adtls_group_of(unsigned id)
{
    for (size_t i = 0; i < ADTLS_KNOWN_GROUPS; i++)
        if (adtls_groups[i].id == id)
            return &adtls_groups[i];
    return NULL;
}

static bool is_grease(unsigned id)
{
    return (id & 0x0f0f) == 0x0a0a;
}

static uint32_t bit_of(const struct adtls_accepted_groups *accepted, unsigned id)
{
    for (size_t i = 0; i < accepted->count; i++)
        if (accepted->groups[i]->id == id)
            return UINT32_C(1) << i;
    return 0;
}

static struct common_groups compare(const struct adtls_accepted_groups *accepted,
                                    const struct adtls_hello *hello)
{
    struct common_groups common = {.accepted = accepted};
    for (struct adtls_cursor list = hello->groups; list.left >= 2;)
        common.listed |= bit_of(accepted, adtls_take_number(&list, 2));
    for (struct adtls_cursor shares = hello->key_shares; shares.left > 0;) {
        unsigned id = adtls_take_number(&shares, 2);
        adtls_take_vector(&shares, 2);
        uint32_t bit = bit_of(accepted, id) & common.listed;
        common.shared |= bit;
        if (bit && !common.first_share)
            common.first_share = adtls_group_of(id);
        common.has_unknown_share |= !bit && !adtls_group_of(id) && !is_grease(id);
    }
    return common;
}

static const struct adtls_group *first_of(const struct common_groups *common, uint32_t bits,
                                          unsigned prices)
{
    for (size_t i = 0; i < common->accepted->count; i++)
        if (bits >> i & 1 && prices & PRICE(common->accepted->groups[i]->price))
            return common->accepted->groups[i];
    return NULL;
}

/* One that the client sent a share for saves a round trip. */
static const struct adtls_group *best_of(const struct common_groups *common, unsigned prices)
{
    const struct adtls_group *shared = first_of(common, common->shared, prices);
    return shared ? shared : first_of(common, common->listed, prices);
}

const struct adtls_group *adtls_group_preferred(const struct adtls_accepted_groups *accepted,
                                                const struct adtls_hello *hello, bool tls13)
{
    struct common_groups common = compare(accepted, hello);
    if (!tls13)
        return first_of(&common, common.listed, ~PRICE(ADTLS_POST_QUANTUM));
    const struct adtls_group *post_quantum = best_of(&common, PRICE(ADTLS_POST_QUANTUM));
    if (post_quantum)
        return post_quantum;
    return common.first_share ? common.first_share : first_of(&common, common.listed, ANY_PRICE);
}

struct adtls_group_choice adtls_group_choose(const struct adtls_accepted_groups *accepted,
                                             const struct adtls_hello *hello, bool avoid_dear,
                                             bool allow_large)
{
    struct common_groups common = compare(accepted, hello);
    const struct adtls_group *favourite = first_of(&common, common.listed, ANY_PRICE);
    if (!favourite)
        return (struct adtls_group_choice){0};

    /* OpenSSL takes one of the client's shares, or else asks for its own favourite. */
    bool may_be_large = !allow_large && (favourite->price == ADTLS_LARGE ||
                                         first_of(&common, common.shared, PRICE(ADTLS_LARGE)));
    const struct adtls_group *post_quantum = best_of(&common, PRICE(ADTLS_POST_QUANTUM));
    if (post_quantum)
        return (struct adtls_group_choice){.only = may_be_large ? post_quantum : NULL};

    const struct adtls_group *expected = common.first_share ? common.first_share : favourite;
    const struct adtls_group *cheap = best_of(&common, PRICE(ADTLS_CHEAP));
    /* A share that we do not know may be a provider's post-quantum one. */
    bool may_trade = avoid_dear && cheap && (may_be_large || !common.has_unknown_share);
    if (may_trade && expected->price != ADTLS_CHEAP)
        return (struct adtls_group_choice){.only = cheap};
    if (!may_be_large)
        return (struct adtls_group_choice){0};
    if (expected->price == ADTLS_LARGE)
        expected = best_of(&common, ~PRICE(ADTLS_LARGE));
    return (struct adtls_group_choice){.only = expected, .refuse = !expected};
}
