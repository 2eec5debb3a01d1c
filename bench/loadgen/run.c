#include "run.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Deadlines and reconnections are looked after at least this often. */
#define LONGEST_SLEEP (5 * MILLISECOND)

/* See time_to_gather. */
#define LONGEST_GATHERING (500 * MICROSECOND)
enum {
    GATHERING_PART = 8,
    LONG_QUEUE = 64
};

static volatile sig_atomic_t stop_requested;

static void request_stop(int signal_number)
{
    (void)signal_number;
    stop_requested = 1;
}

static struct timespec to_timespec(int64_t time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static void announce(const struct run *run, const char *event, int64_t time)
{
    if (run->settings->events && !run->team->leader) {
        printf("%s %.9f\n", event, to_seconds(time));
        fflush(stdout);
    }
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec used;
    return clock_gettime(clock, &used) == 0 ? used.tv_sec * SECOND + used.tv_nsec : -1;
}

/* Gives 0 where the kernel does not keep this figure. */
static int64_t time_on_run_queue(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/schedstat", "r");
    if (!file)
        return 0;
    const char *second_field = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    return second_field ? strtoll(second_field, NULL, 10) : 0;
}

static struct usage read_usage(struct run *run, bool outer_edge)
{
    struct usage usage = {.own = read_clock(CLOCK_PROCESS_CPUTIME_ID)};
    for (size_t index = 0; index < run->settings->watched_count; index++) {
        int64_t used = read_clock(run->watched_clocks[index]);
        run->watched_ended |= used < 0;
        usage.watched += used;
    }
    if (outer_edge)
        usage.own_waiting = time_on_run_queue();
    return usage;
}

static int64_t edge_time(const struct run *run, size_t edge)
{
    return earlier(run->window.start + (int64_t)edge * run->window.bin_length, run->window.end);
}

static bool window_is_over(const struct run *run)
{
    return run->edge_count > 0 && edge_time(run, run->edge_count - 1) == run->window.end;
}

static void note_connections(struct population *population, size_t edge, bool last)
{
    struct stats *stats = &population->exchange.stats;
    if (population->exchange.settings->transport == TRANSPORT_UDP)
        return;
    if (edge == 0)
        stats->open_at_start = population->ready_count;
    else
        stats->bins[edge - 1].open_connections = population->ready_count;
    if (!last)
        return;
    stats->open_at_end = population->ready_count;
    for (const struct connection *connection = TAILQ_FIRST(&population->ready); connection;
         connection = TAILQ_NEXT(connection, in_list))
        stats->kept_connections += connection->ready_at <= stats->window->start;
}

static void pass_edges(struct run *run, int64_t now)
{
    while (!window_is_over(run) && edge_time(run, run->edge_count) <= now) {
        size_t edge = run->edge_count++;
        bool last = window_is_over(run);
        run->edges[edge] = read_usage(run, edge == 0 || last);
        for (size_t index = 0; index < run->settings->population_count; index++)
            note_connections(&run->populations[index], edge, last);
        if (edge == 0)
            announce(run, "window-start", run->window.start);
        if (last)
            announce(run, "window-end", run->window.end);
    }
}

static void end_setup_if_due(struct run *run, int64_t now)
{
    const struct settings *settings = run->settings;
    bool waiting = false, failed = false;
    for (size_t index = 0; index < settings->population_count; index++) {
        waiting |= run->populations[index].setup_awaited > 0;
        failed |= run->populations[index].setup_failed;
    }
    bool over = (!waiting && team_reach(run->team, STAGE_SET_UP)) ||
                now - run->began >= settings->setup_timeout || stop_requested;
    /* The other processes learn of it at their next tick. */
    int64_t notice = run->team->size > 1 ? 2 * LONGEST_SLEEP : 0;
    int64_t begin = team_agree_on_begin(run->team, over ? now + notice : NEVER);
    if (begin == NEVER)
        return;
    run->setup_complete = !waiting && !failed;
    run->setup_time = now - run->began;
    run->window.start = begin + settings->warmup;
    run->window.end = run->window.start + settings->seconds;
    for (size_t index = 0; index < settings->population_count; index++)
        population_schedule(&run->populations[index], settings->warmup);
    announce(run, "planned-start", run->window.start);
    announce(run, "planned-end", run->window.end);
}

static bool all_was_asked_once(const struct run *run)
{
    for (size_t index = 0; index < run->settings->population_count; index++)
        if (!exchange_has_asked_all(&run->populations[index].exchange) ||
            run->populations[index].exchange.outstanding_count > 0)
            return false;
    return true;
}

static void end_early(struct run *run, int64_t now)
{
    run->window.start = earlier(run->window.start, now);
    run->window.end = earlier(run->window.end, now);
    pass_edges(run, now);
    run->done = true;
}

static void note_stall(struct run *run, int64_t now)
{
    int64_t from = run->tick_due > run->window.start ? run->tick_due : run->window.start;
    int64_t overdue = earlier(now, run->window.end) - from;
    if (overdue > run->settings->lag_limit)
        run->stalled += overdue;
}

/* libevent's precise timers would cost a system call on every pass of the loop, not on each tick.
 */
static void arm_timer(struct run *run, int64_t due)
{
    struct itimerspec setting = {.it_value = to_timespec(due)};
    run->tick_due = due;
    if (timerfd_settime(run->timer, TFD_TIMER_ABSTIME, &setting, NULL) != 0)
        die(EXIT_FAILURE, "timerfd_settime: %s", strerror(errno));
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct run *run = argument;
    int64_t now = clock_now();
    if (run->window.start == NEVER)
        end_setup_if_due(run, now);
    note_stall(run, now);
    if (stop_requested || (all_was_asked_once(run) && team_reach(run->team, STAGE_ASKED_ALL))) {
        run->interrupted = stop_requested;
        end_early(run, now);
        return;
    }
    pass_edges(run, now);

    bool done = window_is_over(run);
    int64_t next = earlier(now + LONGEST_SLEEP, done ? NEVER : edge_time(run, run->edge_count));
    for (size_t index = 0; index < run->settings->population_count; index++) {
        next = earlier(next, population_tick(&run->populations[index]));
        done = done && population_is_drained(&run->populations[index]);
    }
    run->done = done;
    arm_timer(run, next > now ? next : now);
}

/* Waking for each answer costs as much as the server spends on it. So while a closed loop keeps a
 * long queue at the server, answers gather for a small part of their time in that queue. The server
 * cannot run dry meanwhile, and a closed loop's mean latency is fixed by its throughput. */
static int64_t time_to_gather(const struct run *run)
{
    int64_t pause = run->settings->eager ? 0 : LONGEST_GATHERING;
    size_t outstanding = 0;
    for (size_t index = 0; index < run->settings->population_count; index++) {
        const struct exchange *exchange = &run->populations[index].exchange;
        if (is_open_loop(exchange->settings))
            return 0;
        if (exchange->outstanding_count > 0)
            pause = earlier(pause, exchange->recent_latency / GATHERING_PART);
        outstanding += exchange->outstanding_count;
    }
    return outstanding >= LONG_QUEUE ? pause : 0;
}

static void loop(struct run *run)
{
    while (!run->done) {
        int64_t pause = time_to_gather(run);
        int64_t resume_at = pause ? clock_now() + pause : 0;
        if (event_base_loop(run->events, EVLOOP_ONCE) < 0)
            die(EXIT_FAILURE, "the event loop failed: %s", strerror(errno));
        resume_at = earlier(resume_at, run->tick_due);
        if (pause && clock_now() < resume_at) {
            struct timespec until = to_timespec(resume_at);
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        }
    }
}

void run_init(struct run *run, const struct settings *settings, struct team *team)
{
    *run = (struct run){
        .team = team,
        .settings = settings,
        .events = must(event_base_new()),
        .populations = must(calloc(settings->population_count, sizeof *run->populations)),
        .window = {NEVER, NEVER, settings->bin_seconds},
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK),
        .edges = must(calloc(bin_count(settings) + 1, sizeof *run->edges)),
    };
    if (run->timer < 0)
        die(EXIT_FAILURE, "timerfd_create: %s", strerror(errno));
    for (size_t index = 0; index < settings->watched_count; index++) {
        int error = clock_getcpuclockid(settings->watched[index], &run->watched_clocks[index]);
        if (error)
            die(EXIT_BAD_INPUT, "--watch-pid %d: %s", settings->watched[index], strerror(error));
        cpu_set_t cpus;
        if (sched_getaffinity(settings->watched[index], sizeof cpus, &cpus) == 0)
            CPU_OR(&run->watched_cpus, &run->watched_cpus, &cpus);
    }
    uint64_t seeds = settings->seed;
    for (size_t index = 0; index < settings->population_count; index++)
        population_init(&run->populations[index], &settings->populations[index], settings,
                        &run->window, run->events, random_next(&seeds));
}

void run_to_end(struct run *run)
{
    const struct sigaction stop = {.sa_handler = request_stop,
                                   .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    if (run->team->size > 1) /* no follower ends before the leader, unless it fails */
        sigaction(SIGCHLD, &stop, NULL);
    team_begin(run->team);
    struct event *tick =
        must(event_new(run->events, run->timer, EV_READ | EV_PERSIST, on_tick, run));
    run->began = clock_now();
    for (size_t index = 0; index < run->settings->population_count; index++)
        population_connect(&run->populations[index]);
    arm_timer(run, run->began);
    prctl(PR_SET_TIMERSLACK, 1);
    if (event_add(tick, NULL) != 0)
        die(EXIT_FAILURE, "cannot watch the timer: %s", strerror(errno));
    loop(run);
    event_free(tick);
    if (run->interrupted)
        team_stop(run->team);
    const struct usage *first = run->edges, *last = &run->edges[run->edge_count - 1];
    run->cpu_time = last->own - first->own;
    run->busy = run->cpu_time + last->own_waiting - first->own_waiting;
    for (size_t index = 0; index < run->settings->population_count; index++)
        population_finish(&run->populations[index]);
}

void run_release(struct run *run)
{
    for (size_t index = 0; index < run->settings->population_count; index++)
        population_release(&run->populations[index]);
    free(run->populations);
    free(run->edges);
    close(run->timer);
    event_base_free(run->events);
}
