#include <errno.h>

#include "stat/arguments.h"
#include "stat/escape.h"
#include "stat/render.h"
#include "stat/serve.h"
#include "stat/watch.h"

enum {
    FINE,
    FAILED,
    WRONG_CALL,
};

static bool fail_to_write(struct adtls_error *error)
{
    return adtls_fail(error, "cannot write the output: %s", strerror(errno));
}

static bool print_once(const struct adtls_stat_arguments *arguments, struct adtls_error *error)
{
    static struct adtls_figures figures;
    adtls_source_read(&arguments->source, &figures);
    if (arguments->mode == ADTLS_STAT_JSON)
        adtls_render_json(stdout, &figures);
    else if (arguments->mode == ADTLS_STAT_PROMETHEUS)
        adtls_render_prometheus(stdout, &figures);
    else if (adtls_figures_have_snapshot(&figures))
        adtls_render_text(stdout, &figures, NULL);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail_to_write(error);
    *error = figures.problem;
    return figures.status == ADTLS_FILE_OK;
}

static bool run(const struct adtls_stat_arguments *arguments, struct adtls_error *error)
{
    switch (arguments->mode) {
    case ADTLS_STAT_HELP:
        fputs(adtls_stat_usage, stdout);
        return true;
    case ADTLS_STAT_VERSION:
        printf("adtls-stat, for version %d of the shared file\n", ADTLS_SNAPSHOT_VERSION);
        return true;
    case ADTLS_STAT_WATCH:
        return adtls_watch(&arguments->source, arguments->interval_ns, arguments->count) ||
               fail_to_write(error);
    case ADTLS_STAT_SERVE:
        return adtls_serve(&arguments->source, &arguments->http, &arguments->agent, error);
    default:
        return print_once(arguments, error);
    }
}

int main(int count, char **words)
{
    struct adtls_stat_arguments arguments;
    struct adtls_error error;
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    if (!adtls_stat_arguments_parse(&arguments, count, words, &error)) {
        adtls_complain(error.text);
        fputs("Try 'adtls-stat --help'.\n", stderr);
        return WRONG_CALL;
    }
    if (run(&arguments, &error))
        return FINE;
    adtls_complain(error.text);
    return FAILED;
}
