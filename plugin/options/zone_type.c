/* An option whose value is the name of a zone. */
#include <ctype.h>
#include <string.h>

#include "options/table.h"
#include "topdomains/name.h"

#define LONGEST_LABEL 63
/* The slash is for classless reverse zones. */
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_/"

static bool parse_zone(const struct adtls_option *option, const char *const *words, void *value,
                       struct adtls_error *error)
{
    (void)option;
    struct adtls_name name = {0};
    const char *label = strcmp(words[0], ".") == 0 ? "" : words[0];
    size_t used = 0;
    if (!words[0][0])
        return adtls_fail(error, "needs a zone, such as example.org");
    while (*label) {
        size_t size = strspn(label, LABEL_CHARACTERS);
        if (size == 0 || (label[size] && label[size] != '.'))
            return adtls_fail(error,
                              "'%.300s' is not a zone, such as example.org; "
                              "labels hold letters, digits, '-', '_' and '/'",
                              words[0]);
        if (size > LONGEST_LABEL || used + size + 2 > sizeof name.wire)
            return adtls_fail(error, "'%.300s' is too long; a label has 63 bytes and a name 255",
                              words[0]);
        name.wire[used++] = (uint8_t)size;
        for (size_t i = 0; i < size; i++)
            name.wire[used++] = (uint8_t)tolower((unsigned char)label[i]);
        name.labels++;
        label += size + (label[size] == '.');
    }
    name.size = (uint8_t)(used + 1);
    *(struct adtls_name *)value = name;
    return true;
}

const struct adtls_option_type adtls_zone_type = {1, sizeof(struct adtls_name), parse_zone};
