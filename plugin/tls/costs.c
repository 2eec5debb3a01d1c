#include "tls/costs.h"

#include <openssl/err.h>

#include "base/clock.h"

/* The best round is the one that the machine disturbed least. */
#define SUITE_ROUNDS 7
#define RECORDS_A_ROUND 32
#define SIGNATURE_ROUNDS 3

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

static uint64_t measure_suite(const char *cipher_name)
{
    static const uint8_t key[32];
    EVP_CIPHER *cipher = EVP_CIPHER_fetch(NULL, cipher_name, NULL);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    bool works = cipher && context && EVP_EncryptInit_ex(context, cipher, NULL, key, NULL);
    uint64_t best = UINT64_MAX;
    for (int round = 0; works && round < SUITE_ROUNDS; round++) {
        uint64_t start = adtls_thread_cpu();
        for (int i = 0; works && i < RECORDS_A_ROUND; i++)
            works = seal(context);
        uint64_t each = (adtls_thread_cpu() - start) / RECORDS_A_ROUND;
        if (each < best)
            best = each;
    }
    EVP_CIPHER_CTX_free(context);
    EVP_CIPHER_free(cipher);
    return works ? best : 0;
}

struct adtls_suite_costs adtls_measure_suites(void)
{
    struct adtls_suite_costs costs;
    for (enum adtls_suite suite = 0; suite < ADTLS_SUITES; suite++)
        costs.ns[suite] = measure_suite(adtls_suites[suite].cipher);
    ERR_clear_error();
    return costs;
}

uint64_t adtls_measure_signature(EVP_PKEY *key)
{
    static const uint8_t message[] = "unbound-adtls: timing a signature";
    size_t room = (size_t)EVP_PKEY_get_size(key);
    uint8_t *signature = OPENSSL_malloc(room);
    uint64_t best = UINT64_MAX;
    for (int round = 0; signature && round < SIGNATURE_ROUNDS; round++) {
        size_t size = room;
        uint64_t start = adtls_thread_cpu();
        EVP_MD_CTX *context = EVP_MD_CTX_new();
        bool works = context && EVP_DigestSignInit(context, NULL, NULL, NULL, key) > 0 &&
                     EVP_DigestSign(context, signature, &size, message, sizeof message) > 0;
        EVP_MD_CTX_free(context);
        uint64_t spent = adtls_thread_cpu() - start;
        if (works && spent < best)
            best = spent;
    }
    OPENSSL_free(signature);
    ERR_clear_error();
    return best;
}
