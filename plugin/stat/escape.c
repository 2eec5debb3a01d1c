#include "stat/escape.h"

#include <stdbool.h>

static void put(FILE *out, const char *text, bool quoted)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool printable = *c >= ' ' && *c <= '~';
        if (quoted && (!printable || *c == '\\' || *c == '"'))
            fputc('\\', out);
        if (printable)
            fputc(*c, out);
        else
            fprintf(out, "\\%03u", *c);
    }
}

void adtls_put_plain(FILE *out, const char *text)
{
    put(out, text, false);
}

void adtls_put_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    put(out, text, true);
    fputc('"', out);
}

void adtls_complain(const char *text)
{
    fputs("adtls-stat: ", stderr);
    adtls_put_plain(stderr, text);
    fputc('\n', stderr);
}
