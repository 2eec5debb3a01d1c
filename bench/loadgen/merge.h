/* Carries what a process measured to the leader, which adds it to its own. */
#ifndef LOADGEN_MERGE_H
#define LOADGEN_MERGE_H

#include "run.h"

void merge_send(FILE *leader, const struct run *run);
/* Exits if the other process ended before it had sent everything. */
void merge_receive(FILE *follower, struct run *run);

#endif
