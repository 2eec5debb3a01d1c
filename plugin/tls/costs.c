#include "tls/costs.h"

#include <openssl/err.h>
#include <openssl/evp.h>

#include "base/clock.h"

#define SUITE_ROUNDS 15
#define RECORDS_A_ROUND 32
#define SIGNATURE_ROUNDS 3
#define NEVER_WORKED UINT64_MAX

/*
 * The best round is the one that the machine disturbed least. Rivals take turns within each round,
 * so that a slow spell cannot fall on all the rounds of one and spare the other.
 */
static void time_in_turn(bool (*work)(void *), void *const *rivals, uint64_t *best_ns, size_t count,
                         int rounds)
{
    for (size_t i = 0; i < count; i++)
        best_ns[i] = NEVER_WORKED;
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < count; i++) {
            uint64_t start = adtls_thread_cpu();
            bool worked = rivals[i] && work(rivals[i]);
            uint64_t spent = adtls_thread_cpu() - start;
            if (worked && spent < best_ns[i])
                best_ns[i] = spent;
        }
    }
}

static EVP_CIPHER_CTX *new_sealer(const char *cipher_name)
{
    static const uint8_t key[32];
    const EVP_CIPHER *cipher = EVP_get_cipherbyname(cipher_name);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    if (cipher && context && EVP_EncryptInit_ex(context, cipher, NULL, key, NULL))
        return context;
    EVP_CIPHER_CTX_free(context);
    return NULL;
}

static bool seal(EVP_CIPHER_CTX *context)
{
    static const uint8_t nonce[12], header[5];
    uint8_t record[ADTLS_MEASURED_RECORD_SIZE + EVP_MAX_BLOCK_LENGTH] = {0}, tag[16];
    int size;
    return EVP_EncryptInit_ex(context, NULL, NULL, NULL, nonce) &&
           EVP_EncryptUpdate(context, NULL, &size, header, sizeof header) &&
           EVP_EncryptUpdate(context, record, &size, record, ADTLS_MEASURED_RECORD_SIZE) &&
           EVP_EncryptFinal_ex(context, record + size, &size) &&
           EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, sizeof tag, tag) > 0;
}

static bool seal_a_round(void *context)
{
    for (int i = 0; i < RECORDS_A_ROUND; i++)
        if (!seal(context))
            return false;
    return true;
}

struct adtls_suite_costs adtls_measure_suites(void)
{
    void *sealers[ADTLS_SUITES];
    for (enum adtls_suite suite = 0; suite < ADTLS_SUITES; suite++)
        sealers[suite] = new_sealer(adtls_suites[suite].cipher);
    uint64_t round_ns[ADTLS_SUITES];
    time_in_turn(seal_a_round, sealers, round_ns, ADTLS_SUITES, SUITE_ROUNDS);

    struct adtls_suite_costs costs;
    for (enum adtls_suite suite = 0; suite < ADTLS_SUITES; suite++) {
        costs.ns[suite] = round_ns[suite] == NEVER_WORKED ? 0 : round_ns[suite] / RECORDS_A_ROUND;
        EVP_CIPHER_CTX_free(sealers[suite]);
    }
    ERR_clear_error();
    return costs;
}

static bool sign(void *key)
{
    static const uint8_t message[] = "unbound-adtls: timing a signature";
    size_t size = (size_t)EVP_PKEY_size(key);
    uint8_t *signature = OPENSSL_malloc(size);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    /* The other types of key hash the message themselves. */
    bool needs_hash = EVP_PKEY_id(key) == EVP_PKEY_RSA || EVP_PKEY_id(key) == EVP_PKEY_EC;
    bool works =
        signature && context &&
        EVP_DigestSignInit(context, NULL, needs_hash ? EVP_sha256() : NULL, NULL, key) > 0 &&
        EVP_DigestSign(context, signature, &size, message, sizeof message) > 0;
    EVP_MD_CTX_free(context);
    OPENSSL_free(signature);
    return works;
}

bool adtls_signs_cheaper(EVP_PKEY *key, EVP_PKEY *other)
{
    void *keys[] = {key, other};
    uint64_t ns[ADTLS_LENGTH(keys)];
    time_in_turn(sign, keys, ns, ADTLS_LENGTH(keys), SIGNATURE_ROUNDS);
    ERR_clear_error();
    return ns[0] < ns[1] / 4 * 3;
}
