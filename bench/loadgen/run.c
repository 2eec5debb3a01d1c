#include "run.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Deadlines and reconnections are looked after at least this often. */
#define LONGEST_SLEEP (5 * MILLISECOND)

static volatile sig_atomic_t stop_requested;

static void request_stop(int signal_number)
{
    (void)signal_number;
    stop_requested = 1;
}

static void announce(const struct run *run, const char *event, int64_t time)
{
    if (run->settings->events) {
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
    struct stats *stats = &population->stats;
    if (population->settings->transport == TRANSPORT_UDP)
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
    if (waiting && now - run->began < settings->setup_timeout && !stop_requested)
        return;
    run->setup_complete = !waiting && !failed;
    run->setup_time = now - run->began;
    run->window.start = now + settings->warmup;
    run->window.end = run->window.start + settings->seconds;
    for (size_t index = 0; index < settings->population_count; index++)
        population_schedule(&run->populations[index], settings->warmup);
    announce(run, "planned-start", run->window.start);
    announce(run, "planned-end", run->window.end);
}

static void interrupt(struct run *run, int64_t now)
{
    run->interrupted = true;
    run->window.start = earlier(run->window.start, now);
    run->window.end = earlier(run->window.end, now);
    pass_edges(run, now);
    event_base_loopbreak(run->events);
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
    struct itimerspec setting = {.it_value = {.tv_sec = due / SECOND, .tv_nsec = due % SECOND}};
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
    if (stop_requested) {
        interrupt(run, now);
        return;
    }
    pass_edges(run, now);

    bool done = window_is_over(run);
    int64_t next = earlier(now + LONGEST_SLEEP, done ? NEVER : edge_time(run, run->edge_count));
    for (size_t index = 0; index < run->settings->population_count; index++) {
        next = earlier(next, population_tick(&run->populations[index]));
        done = done && population_is_drained(&run->populations[index]);
    }
    if (done)
        event_base_loopbreak(run->events);
    else
        arm_timer(run, next > now ? next : now);
}

void run_init(struct run *run, const struct settings *settings)
{
    *run = (struct run){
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
    }
    uint64_t seeds = settings->seed;
    for (size_t index = 0; index < settings->population_count; index++)
        population_init(&run->populations[index], &settings->populations[index], settings,
                        &run->window, run->events, random_next(&seeds));
}

void run_to_end(struct run *run)
{
    const struct sigaction stop = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    struct event *tick =
        must(event_new(run->events, run->timer, EV_READ | EV_PERSIST, on_tick, run));
    run->began = clock_now();
    for (size_t index = 0; index < run->settings->population_count; index++)
        population_connect(&run->populations[index]);
    arm_timer(run, run->began);
    if (event_add(tick, NULL) != 0 || event_base_dispatch(run->events) < 0)
        die(EXIT_FAILURE, "the event loop failed: %s", strerror(errno));
    event_free(tick);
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
