/* The commands that show who is asking. */
#include "config.h"

#include <inttypes.h>

#include "base/words.h"
#include "operator/survey.h"
#include "unbound/context/roll_call.h"
#include "unbound/context/sightings.h"
#include "unbound/control/control.h"
#include "unbound/quic/quic.h"
#include "unbound/serve/connection.h"

#define USUAL_COUNT 20
#define GREATEST_COUNT 1000

struct inquiry {
    struct adtls_survey survey;
    /* Only for adtls_source. The client is an IPv4 address or an IPv6 /64, as in admission. */
    const struct adtls_address *address;
    struct adtls_netblock client;
    uint64_t figures[ADTLS_FIGURES], weight_ns;
    struct adtls_incident incident;
};

static void count(struct inquiry *inquiry, const struct adtls_address *address,
                  enum adtls_figure figure)
{
    uint64_t subnet = adtls_subnet_of(address);
    if (inquiry->address && subnet != adtls_subnet_of(inquiry->address))
        return;
    adtls_survey_add(&inquiry->survey, subnet, figure, 1);
    if (inquiry->address && adtls_netblock_contains(&inquiry->client, address))
        inquiry->figures[figure]++;
}

static void count_connection(struct adtls_connection *connection, void *inquiry)
{
    struct adtls_address address = adtls_endpoint_address(&connection->peer.client);
    count(inquiry, &address, adtls_holds_slot(&connection->client) ? ADTLS_SLOTS : ADTLS_WAITING);
}

static void count_quic(const struct adtls_address *address, bool is_open, void *inquiry)
{
    count(inquiry, address, is_open ? ADTLS_SLOTS : ADTLS_WAITING);
}

static bool count_query(struct adtls_asker asker, void *inquiry)
{
    count(inquiry, &asker.address, ADTLS_OUTSTANDING);
    return true;
}

static void inquire(struct adtls_worker *worker, void *context)
{
    struct inquiry *inquiry = context;
    worker->now_ns = adtls_now();
    if (worker->sightings)
        adtls_survey_add_traffic(&inquiry->survey, &worker->sightings->traffic, worker->now_ns);
    adtls_each_connection(worker, count_connection, inquiry);
    adtls_quic_visit(worker, count_quic, inquiry);
    adtls_request_list_visit(adtls_request_list_of(worker->unbound), ADTLS_WAITING_QUERIES, 1,
                             count_query, inquiry);
    if (!inquiry->address)
        return;
    struct adtls_source source = adtls_worker_source_of(worker, inquiry->address, true);
    uint64_t weight_ns = adtls_usage_weight(&worker->scheduler.usage, &source, worker->now_ns);
    if (weight_ns > inquiry->weight_ns)
        inquiry->weight_ns = weight_ns;
    struct adtls_incident incident = adtls_last_incident(worker, inquiry->address);
    if (incident.when_ns > inquiry->incident.when_ns)
        inquiry->incident = incident;
}

/* All workers have the same, and a count covers a period and a half on average. */
static struct adtls_capacity capacity_of(const struct adtls_worker *worker)
{
    uint64_t workers = worker->thread.count, slots = adtls_quic_slots(worker);
    for (size_t i = 0; i < worker->listener_count; i++)
        slots += worker->listeners[i].port.slots;
    return (struct adtls_capacity){
        .microseconds = workers * ADTLS_TRAFFIC_PERIOD_NS / ADTLS_MICROSECOND * 3 / 2,
        .slots = workers * slots,
        .lookups = workers * adtls_request_list_capacity(adtls_request_list_of(worker->unbound)),
    };
}

static void end_inquiry(struct inquiry *inquiry)
{
    if (inquiry)
        explicit_bzero(inquiry, sizeof *inquiry);
    free(inquiry);
}

/* For the caller to end. NULL after an error, which has been printed. */
static struct inquiry *hold_inquiry(FILE *out, struct adtls_worker *worker,
                                    const struct adtls_address *address)
{
    struct inquiry *inquiry = worker->sightings ? calloc(1, sizeof *inquiry) : NULL;
    if (!inquiry) {
        fprintf(out, "error %s\n", worker->sightings ? "out of memory" : "adtls-sources is off");
        return NULL;
    }
    inquiry->survey.salt = worker->sightings->traffic.salt;
    inquiry->survey.capacity = capacity_of(worker);
    if ((inquiry->address = address))
        inquiry->client = adtls_prefix_of(address, ADTLS_ADDRESS);
    size_t absent = adtls_call_all_workers(worker, inquire, inquiry);
    if (absent == 0)
        return inquiry;
    fprintf(out, "error %zu of the workers did not answer within a second\n", absent);
    end_inquiry(inquiry);
    return NULL;
}

/* The only word of `arguments`, or "" if there is none. False if there are more. */
static bool take_word(const char *arguments, char word[128])
{
    char surplus[2];
    word[0] = '\0';
    return sscanf(arguments, "%127s %1s", word, surplus) < 2;
}

void adtls_command_sources(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    char word[128];
    uint64_t lines = USUAL_COUNT;
    struct adtls_error error = {"usage: adtls_sources [COUNT]"};
    if (!take_word(arguments, word) ||
        (word[0] && !adtls_count_parse(word, GREATEST_COUNT, "networks", &lines, &error))) {
        fprintf(out, "error %s\n", error.text);
        return;
    }
    struct inquiry *inquiry = hold_inquiry(out, worker, NULL);
    if (inquiry && !adtls_survey_print(out, &inquiry->survey, lines))
        fprintf(out, "error out of memory\n");
    end_inquiry(inquiry);
}

/* On the port that treats it best, as interface-action can differ between them. */
static enum adtls_access access_of(const struct adtls_worker *worker,
                                   const struct adtls_address *address)
{
    struct adtls_endpoint endpoint = adtls_endpoint_at(address);
    enum adtls_access best = worker->listener_count ? ADTLS_ACCESS_DENIED : ADTLS_ACCESS_SOME;
    for (size_t i = 0; i < worker->listener_count; i++) {
        enum adtls_access access = adtls_port_access(&worker->listeners[i].port, &endpoint);
        if (access < best)
            best = access;
    }
    return best;
}

static void print_standing(FILE *out, const struct adtls_worker *worker,
                           const struct inquiry *inquiry)
{
    const struct adtls_address *address = inquiry->address;
    const struct adtls_listed_netblock *block =
        adtls_netblocks_find(&worker->orders.blocked, address);
    const struct adtls_listed_netblock *exemption =
        adtls_netblocks_find(&worker->orders.exempt, address);
    enum adtls_access access = access_of(worker, address);
    fputs("standing: ", out);
    if (block) {
        fputs("blocked, by ", out);
        adtls_listed_netblock_print(out, block, worker->now_ns);
    } else if (access != ADTLS_ACCESS_SOME) {
        fprintf(out, "%s by access control", access == ADTLS_ACCESS_DENIED ? "denied" : "refused");
    } else if (exemption) {
        fputs("exempt, by ", out);
        adtls_listed_netblock_print(out, exemption, worker->now_ns);
    } else if (adtls_worker_source_of(worker, address, true).standing == ADTLS_EXEMPT) {
        fputs("exempt, by adtls-exempt", out);
    } else {
        fputs(inquiry->weight_ns >= ADTLS_HEAVY_NS ? "heavy" : "ordinary", out);
    }
    fputc('\n', out);
}

void adtls_command_source(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    char word[128];
    struct adtls_netblock client;
    if (!take_word(arguments, word) || strchr(word, '/') || !adtls_netblock_parse(word, &client)) {
        fprintf(out, "error usage: adtls_source ADDRESS, such as 192.0.2.7\n");
        return;
    }
    struct inquiry *inquiry = hold_inquiry(out, worker, &client.first);
    if (!inquiry)
        return;
    const uint64_t *figures = inquiry->figures;
    print_standing(out, worker, inquiry);
    fprintf(out, "weight: %.1f ms, and heavy from %" PRIu64 "\n",
            (double)inquiry->weight_ns / ADTLS_MILLISECOND, ADTLS_HEAVY_NS / ADTLS_MILLISECOND);
    fprintf(out, "holds: slots=%" PRIu64 " waiting=%" PRIu64 " outstanding=%" PRIu64 "\n",
            figures[ADTLS_SLOTS], figures[ADTLS_WAITING], figures[ADTLS_OUTSTANDING]);
    if (inquiry->incident.when_ns)
        fprintf(out, "last: %s, %" PRIu64 " s ago\n", adtls_reason_text(inquiry->incident.reason),
                adtls_elapsed(inquiry->incident.when_ns, worker->now_ns) / ADTLS_SECOND);
    else
        fprintf(out, "last: nothing\n");
    fputs("subnet: ", out);
    adtls_survey_print_subnet(out, &inquiry->survey, adtls_subnet_of(&client.first));
    end_inquiry(inquiry);
}
