#include "fuzz.h"

#include <limits.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    fuzz_prepare();
    return 0;
}

void fuzz_add_seed(const void *bytes, size_t size)
{
    static unsigned added;
    const char *directory = getenv("ADTLS_FUZZ_SEEDS");
    if (!directory)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%03u", directory, added++);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

uint8_t *fuzz_copy(struct adtls_cursor bytes)
{
    uint8_t *copy = malloc(bytes.left ? bytes.left : 1);
    REQUIRE(copy);
    if (bytes.left > 0)
        memcpy(copy, bytes.at, bytes.left);
    return copy;
}

char *fuzz_take_text(struct adtls_cursor *input, char separator)
{
    const uint8_t *end = input->left ? memchr(input->at, separator, input->left) : NULL;
    struct adtls_cursor part = adtls_take(input, end ? (size_t)(end - input->at) : input->left);
    if (end)
        adtls_take(input, 1);
    char *text = part.left ? strndup((const char *)part.at, part.left) : strdup("");
    REQUIRE(text);
    return text;
}

bool fuzz_is_plain(const char *text, const char *allowed)
{
    for (; *text; text++)
        if (((unsigned char)*text < ' ' || *text == 0x7f) && !strchr(allowed, *text))
            return false;
    return true;
}
