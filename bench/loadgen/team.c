#include "team.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Any process writes these, and all poll them. */
struct team_board {
    atomic_size_t reached[STAGES];
    _Atomic int64_t begin;
};

static void signal_peer(FILE *link)
{
    (void)send(fileno(link), "", 1, MSG_NOSIGNAL); /* the next read notices a peer that has gone */
}

/* Says no if the peer has gone. */
static bool await_peer(FILE *link)
{
    char byte;
    return read(fileno(link), &byte, 1) == 1;
}

static void become_follower(struct team *team, size_t number, int link)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t other = 1; other < number; other++)
        fclose(team->followers[other].link);
    team->number = number;
    team->leader = must(fdopen(link, "w"));
    if (!await_peer(team->leader))
        _Exit(EXIT_FAILURE);
}

void team_form(struct team *team, size_t size)
{
    *team = (struct team){.size = size};
    team->board =
        mmap(NULL, sizeof *team->board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (team->board == MAP_FAILED)
        die(EXIT_FAILURE, "mmap: %s", strerror(errno));
    team->board->begin = NEVER;
    for (size_t number = 1; number < size; number++) {
        int ends[2];
        pid_t pid = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1;
        if (pid < 0)
            die(EXIT_FAILURE, "cannot start another process: %s", strerror(errno));
        close(ends[pid == 0 ? 0 : 1]);
        if (pid == 0) {
            become_follower(team, number, ends[1]);
            return;
        }
        team->followers[number].pid = pid;
        team->followers[number].link = must(fdopen(ends[0], "r"));
    }
}

static void signal_followers(const struct team *team)
{
    for (size_t number = 1; number < team->size; number++)
        signal_peer(team->followers[number].link);
}

void team_begin(struct team *team)
{
    if (team->leader) {
        signal_peer(team->leader);
        if (!await_peer(team->leader))
            _Exit(EXIT_FAILURE);
        return;
    }
    signal_followers(team);
    for (size_t number = 1; number < team->size; number++)
        if (!await_peer(team->followers[number].link))
            die(EXIT_FAILURE, "one of the generator's processes could not start");
    signal_followers(team);
}

bool team_reach(struct team *team, enum stage stage)
{
    if (!team->reached[stage])
        team->board->reached[stage]++;
    team->reached[stage] = true;
    return team->board->reached[stage] == team->size;
}

int64_t team_agree_on_begin(struct team *team, int64_t proposal)
{
    int64_t agreed = NEVER;
    return atomic_compare_exchange_strong(&team->board->begin, &agreed, proposal) ? proposal
                                                                                  : agreed;
}

void team_stop(const struct team *team)
{
    for (size_t number = 1; !team->leader && number < team->size; number++)
        kill(team->followers[number].pid, SIGTERM);
}

void team_part(struct team *team)
{
    if (team->leader) {
        fflush(team->leader);
        await_peer(team->leader);
        fclose(team->leader);
        return;
    }
    for (size_t number = 1; number < team->size; number++) {
        int status = 0;
        fclose(team->followers[number].link);
        if (waitpid(team->followers[number].pid, &status, 0) < 0 || status != 0)
            die(EXIT_FAILURE, "one of the generator's processes failed at its end");
    }
}
