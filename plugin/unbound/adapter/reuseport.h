/*
 * With so-reuseport, a second daemon's UDP sockets join the same groups as ours, behind them. A
 * small program on each group can then send every datagram there. Where there is no second daemon,
 * the kernel ignores the program, and we go on answering.
 */
#pragma once

struct daemon;
struct worker;

struct daemon *adtls_daemon_of_worker(const struct worker *worker);

void adtls_datagrams_steer_away(struct daemon *daemon);
void adtls_datagrams_take_back(struct daemon *daemon);
/* At exit: takes the program off, and closes our sockets before anything can reach them. */
void adtls_datagrams_leave(struct daemon *daemon);
