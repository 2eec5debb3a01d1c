/*
 * The control commands, through the daemon's own dispatch, on a worker that has no sockets.
 * Input: lines as unbound-control sends them.
 */
#include "config.h"

#include <sys/socket.h>

#include "daemon/daemon.h"
#include "daemon/remote.h"
#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "services/mesh.h"
#include "util/config_file.h"

#include "fuzz.h"
#include "unbound/commands.h"
#include "unbound/context/runtime.h"
#include "unbound/hooks.h"

static const char *const known[] = {
#define X(name, usage, help) "adtls_" #name,
    ADTLS_COMMAND_TABLE(X)
#undef X
};

static int sockets[2];

void fuzz_prepare(void)
{
    static struct daemon daemon = {.num = 1};
    static struct listen_dnsport front;
    static struct mesh_area mesh = {.max_reply_states = 1};
    static struct worker worker = {.daemon = &daemon, .front = &front, .env.mesh = &mesh};
    log_init(NULL, 0, NULL);
    log_file(NULL);
    REQUIRE((daemon.cfg = config_create()) && (worker.base = comm_base_create(0)));
    worker.env.cfg = daemon.cfg;
    daemon.cfg->adtls->enable = true;
    adtls_hook_setup(&daemon);
    adtls_hook_configure(&daemon);
    adtls_hook_worker_configure(&worker);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);

    static const char session[] = "adtls_level fast 60\nadtls_level balanced\nadtls_history\n"
                                  "adtls_level auto 5\nadtls_level strong\nadtls_status\n";
    static const char orders[] = "adtls_block 192.0.2.0/24 60\nadtls_source 192.0.2.7\n"
                                 "adtls_sources 5\nadtls_zone a.example protect\nadtls_drain off\n";
    fuzz_add_seed(session, strlen(session));
    fuzz_add_seed(orders, strlen(orders));
    for (size_t i = 0; i < ADTLS_LENGTH(known); i++)
        fuzz_add_seed(known[i], strlen(known[i]));
}

static bool is_known(const char *line)
{
    for (size_t i = 0; i < ADTLS_LENGTH(known); i++)
        if (strncmp(line, known[i], strlen(known[i])) == 0 &&
            strchr(" \t\r", line[strlen(known[i])]))
            return true;
    return false;
}

static void run(const char *line)
{
    static char reply[262144];
    const struct adtls_override *override = &adtls_runtime.governor.override, before = *override;
    bool handled = adtls_hook_command(&(RES){.fd = sockets[0]}, line);
    ssize_t size = recv(sockets[1], reply, sizeof reply - 1, MSG_DONTWAIT);
    reply[size > 0 ? size : 0] = '\0';

    REQUIRE(handled == is_known(line));
    REQUIRE(size <= 0 || (handled && reply[size - 1] == '\n' && fuzz_is_plain(reply, "\n")));
    if (strncmp(reply, "error", strlen("error")) == 0)
        REQUIRE(strchr(reply, '\n') == &reply[size - 1]);
    if (strncmp(reply, "ok\n", strlen("ok\n")) == 0 && strstr(line, "adtls_level") == line) {
        REQUIRE(strcasestr(line, adtls_level_name(override->level)));
        REQUIRE(override->level == ADTLS_AUTO ||
                adtls_runtime.governor.in_force.level == override->level);
    } else if (!before.ends_ns || override->active) { /* or else it may have run out */
        REQUIRE(override->active == before.active && override->level == before.level &&
                override->ends_ns == before.ends_ns);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    adtls_runtime.governor = (struct adtls_governor){0};
    for (struct adtls_cursor input = adtls_cursor_over(bytes, size); input.left > 0;) {
        char *line = fuzz_take_text(&input, '\n');
        run(line);
        free(line);
    }
    return 0;
}
