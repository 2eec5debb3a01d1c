/* The processes that share a load. Each plays its share in the same window. Number 0 is the leader,
 * which starts the others and writes the result.
 *
 * They are no threads, since OpenSSL's locks and the table of descriptors would then be shared. */
#ifndef LOADGEN_TEAM_H
#define LOADGEN_TEAM_H

#include "settings.h"

#include <stdio.h>

/* Points that all must reach before any goes on. */
enum stage {
    STAGE_SET_UP,
    STAGE_ASKED_ALL,
    STAGES
};

struct team {
    size_t size, number;
    struct team_board *board; /* in shared memory */
    bool reached[STAGES];
    FILE *leader;
    struct {
        pid_t pid;
        FILE *link;
    } followers[MAX_PROCESSES]; /* the leader's, from 1 */
};

/* Returns in each process. A follower does so only after the leader's team_begin, so that bad input
 * is reported once. */
void team_form(struct team *team, size_t size);
/* Call it when the input is read. Returns when all have. */
void team_begin(struct team *team);

/* Notes that this process has reached the stage, and says whether all have. */
bool team_reach(struct team *team, enum stage stage);
/* The first to propose a time for the load to begin fixes it for all. NEVER only asks for it. */
int64_t team_agree_on_begin(struct team *team, int64_t proposal);
/* Passes the leader's interruption on. */
void team_stop(const struct team *team);

/* A follower waits here until the leader has its result, and the leader until all have ended. */
void team_part(struct team *team);

#endif
