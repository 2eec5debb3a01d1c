#include "json/writer.h"

#include <inttypes.h>

static void put_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            fprintf(out, "\\u%04x", *at);
        else
            fputc(*at, out);
    }
    fputc('"', out);
}

FILE *adtls_json_member(struct adtls_json *json, const char *key)
{
    if (json->has_member)
        fputc(',', json->out);
    json->has_member = true;
    if (key) {
        put_quoted(json->out, key);
        fputc(':', json->out);
    }
    return json->out;
}

void adtls_json_open(struct adtls_json *json, const char *key, char bracket)
{
    fputc(bracket, adtls_json_member(json, key));
    json->has_member = false;
}

void adtls_json_close(struct adtls_json *json, char bracket)
{
    fputc(bracket, json->out);
    json->has_member = true;
}

void adtls_json_text(struct adtls_json *json, const char *key, const char *text)
{
    put_quoted(adtls_json_member(json, key), text);
}

void adtls_json_count(struct adtls_json *json, const char *key, uint64_t count)
{
    fprintf(adtls_json_member(json, key), "%" PRIu64, count);
}

void adtls_json_real(struct adtls_json *json, const char *key, double value, int decimals)
{
    fprintf(adtls_json_member(json, key), "%.*f", decimals, value);
}

void adtls_json_flag(struct adtls_json *json, const char *key, bool flag)
{
    fputs(flag ? "true" : "false", adtls_json_member(json, key));
}

void adtls_json_null(struct adtls_json *json, const char *key)
{
    fputs("null", adtls_json_member(json, key));
}
