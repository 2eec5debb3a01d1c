/* Dispatch of the control commands, and the two about changes of level. */
#include "config.h"

#include "unbound/control/control.h"

#include "unbound/context/runtime.h"
#include "unbound/control/governing.h"
#include "unbound/hooks.h"

#define BLANKS " \t\r"

typedef void command_function(FILE *out, struct adtls_worker *worker, const char *arguments);

static const struct command {
    const char *name, *arguments;
    command_function *run;
} commands[] = {
#define X(name, usage, help) {"adtls_" #name, usage, adtls_command_##name},
    ADTLS_COMMAND_TABLE(X)
#undef X
};

void adtls_command_level(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    struct adtls_governor *governor = &adtls_runtime.governor;
    struct adtls_error error;
    if (!adtls_override_parse(arguments, adtls_now(), &governor->override, &error)) {
        fprintf(out, "error %s\n", error.text);
        return;
    }
    adtls_govern(worker);
    fprintf(out, "ok\n");
    if (governor->wanted.level != governor->in_force.level)
        fprintf(out, "adtls-floor keeps the level at %s\n", adtls_verdict_name(governor->in_force));
}

void adtls_command_history(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    (void)worker, (void)arguments;
    const struct adtls_governor *governor = &adtls_runtime.governor;
    uint64_t count = governor->changes;
    for (uint64_t i = count > ADTLS_HISTORY_LENGTH ? count - ADTLS_HISTORY_LENGTH : 0; i < count;
         i++) {
        const struct adtls_change *change = &governor->history[i % ADTLS_HISTORY_LENGTH];
        char when[32] = "", what[96];
        struct tm utc;
        if (gmtime_r(&change->when, &utc))
            strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", &utc);
        adtls_change_describe(change, what, sizeof what);
        fprintf(out, "%s %s\n", when, what);
    }
}

static int respond(struct remote_stream *stream, command_function *run, const char *arguments)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out)
        run(out, adtls_this_worker, arguments);
    int sent = out && fclose(out) == 0 ? size == 0 || adtls_control_print(stream, text)
                                       : adtls_control_print(stream, "error out of memory\n");
    free(text);
    return sent;
}

static void complain_of_arguments(FILE *out, struct adtls_worker *worker, const char *command)
{
    (void)worker;
    fprintf(out, "error %s takes no arguments\n", command);
}

static bool is_on(void)
{
    return adtls_this_worker && adtls_this_worker->options->enable;
}

int adtls_hook_command(struct remote_stream *stream, const char *line)
{
    size_t size = strcspn(line, BLANKS);
    const char *arguments = line + size + strspn(line + size, BLANKS);
    for (const struct command *command = commands; command < commands + ADTLS_LENGTH(commands);
         command++) {
        if (strlen(command->name) != size || memcmp(command->name, line, size) != 0)
            continue;
        if (!is_on())
            adtls_control_print(stream, "error adtls is off; it needs adtls-enable: yes\n");
        else if (arguments[0] && !command->arguments[0])
            respond(stream, complain_of_arguments, command->name);
        else
            respond(stream, command->run, arguments);
        return 1;
    }
    return 0;
}

int adtls_hook_print_stats(struct remote_stream *stream)
{
    return !is_on() || respond(stream, adtls_print_stats, "");
}
