#include "stat/serve.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "stat/escape.h"
#include "stat/render.h"

#define LONGEST_REQUEST 8192
#define SILENCE_SECONDS 5
#define BACKLOG 128
/* Scrapers stop here, so that the agent and the file always find a descriptor. */
#define DESCRIPTOR_CEILING 128

typedef void renderer(FILE *out, const struct adtls_figures *figures);

static const struct timeval accept_pause = {.tv_usec = 100000};

/* One for the process: libevent hands a listener's error callback no argument of ours. */
static struct {
    const struct adtls_source *source;
    struct adtls_figures figures;
    struct event_base *base;
    struct evhttp *http;
    struct evconnlistener *http_listener; /* owned by http */
    struct evconnlistener *agent_listener;
    struct event *resume, *stop[2];
} server;

/* Logs a change of the file's status, and never a request. */
static const struct adtls_figures *look(void)
{
    enum adtls_file_status before = server.figures.status;
    adtls_source_read(server.source, &server.figures);
    if (server.figures.status != before)
        adtls_complain(server.figures.status == ADTLS_FILE_OK ? "the figures are fresh again"
                                                              : server.figures.problem.text);
    return &server.figures;
}

static bool render_into(struct evbuffer *buffer, renderer *render)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        return false;
    render(memory, look());
    bool rendered = fclose(memory) == 0 && evbuffer_add(buffer, text, size) == 0;
    free(text);
    return rendered;
}

static void reply(struct evhttp_request *request, const char *type, renderer *render)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    bool wants_body = evhttp_request_get_command(request) == EVHTTP_REQ_GET;
    if (wants_body && !render_into(evhttp_request_get_output_buffer(request), render)) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        return;
    }
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_request(struct evhttp_request *request, void *unused)
{
    (void)unused;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = uri ? evhttp_uri_get_path(uri) : NULL;
    if (path && strcmp(path, "/metrics") == 0)
        reply(request, "text/plain; version=0.0.4; charset=utf-8", adtls_render_prometheus);
    else if (path && strcmp(path, "/json") == 0)
        reply(request, "application/json", adtls_render_json);
    else
        evhttp_send_error(request, HTTP_NOTFOUND, "Not Found: try /metrics or /json");
}

/* The reply fits any socket's buffer, so nothing is kept for a connection. */
static void on_agent_check(struct evconnlistener *listener, evutil_socket_t fd,
                           struct sockaddr *peer, int peer_size, void *unused)
{
    (void)listener, (void)peer, (void)peer_size, (void)unused;
    struct evbuffer *buffer = evbuffer_new();
    if (buffer) {
        if (render_into(buffer, adtls_render_agent))
            evbuffer_write(buffer, fd);
        evbuffer_free(buffer);
    }
    close(fd);
}

/* evhttp does not count its connections, but the lowest free descriptor bounds them. */
static bool has_room_for_scraper(void)
{
    int lowest = fcntl(evconnlistener_get_fd(server.http_listener), F_DUPFD_CLOEXEC, 0);
    if (lowest < 0)
        return false;
    close(lowest);
    return lowest < DESCRIPTOR_CEILING;
}

static void pause_accepting(struct evconnlistener *listener, void *unused)
{
    (void)unused;
    evconnlistener_disable(listener);
    evtimer_add(server.resume, &accept_pause);
}

static void resume_accepting(evutil_socket_t fd, short events, void *unused)
{
    (void)fd, (void)events, (void)unused;
    if (server.agent_listener)
        evconnlistener_enable(server.agent_listener);
    if (server.http_listener && has_room_for_scraper())
        evconnlistener_enable(server.http_listener);
    else if (server.http_listener)
        evtimer_add(server.resume, &accept_pause);
}

static struct bufferevent *on_scraper(struct event_base *base, void *unused)
{
    if (!has_room_for_scraper())
        pause_accepting(server.http_listener, unused);
    struct bufferevent *stream = bufferevent_socket_new(base, -1, 0);
    /* evhttp goes on reading while it writes the reply. */
    if (stream)
        bufferevent_setwatermark(stream, EV_READ, 0, 2 * LONGEST_REQUEST);
    return stream;
}

static struct evconnlistener *listen_on(const struct adtls_endpoint *endpoint, const char *purpose,
                                        evconnlistener_cb on_accept, struct adtls_error *error)
{
    char address[ADTLS_ENDPOINT_TEXT_SIZE];
    adtls_endpoint_format(endpoint, address);
    struct evconnlistener *listener =
        evconnlistener_new_bind(server.base, on_accept, NULL,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                BACKLOG, &endpoint->any, (int)endpoint->size);
    if (!listener) {
        adtls_fail(error, "cannot listen for %s on %s: %s", purpose, address, strerror(errno));
        return NULL;
    }
    evconnlistener_set_error_cb(listener, pause_accepting);

    /* Port 0 has become a real one. */
    struct adtls_endpoint bound = *endpoint;
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound.ipv6, &bound.size);
    adtls_endpoint_format(&bound, address);
    fprintf(stderr, "adtls-stat: answering %s on %s\n", purpose, address);
    return listener;
}

static bool start_http(const struct adtls_endpoint *endpoint, struct adtls_error *error)
{
    if (!(server.http = evhttp_new(server.base)))
        return adtls_fail(error, "out of memory");
    evhttp_set_allowed_methods(server.http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(server.http, LONGEST_REQUEST);
    evhttp_set_max_body_size(server.http, 0);
    evhttp_set_timeout(server.http, SILENCE_SECONDS);
    evhttp_set_bevcb(server.http, on_scraper, NULL);
    evhttp_set_gencb(server.http, on_request, NULL);

    struct evconnlistener *listener = listen_on(endpoint, "scrapes", NULL, error);
    if (!listener)
        return false;
    if (!evhttp_bind_listener(server.http, listener)) {
        evconnlistener_free(listener);
        return adtls_fail(error, "out of memory");
    }
    server.http_listener = listener;
    return true;
}

static void on_stop(evutil_socket_t signal_number, short events, void *unused)
{
    (void)signal_number, (void)events, (void)unused;
    event_base_loopbreak(server.base);
}

static bool start_loop(struct adtls_error *error)
{
    const int signals[ADTLS_LENGTH(server.stop)] = {SIGTERM, SIGINT};
    signal(SIGPIPE, SIG_IGN);
    if (!(server.base = event_base_new()) ||
        !(server.resume = evtimer_new(server.base, resume_accepting, NULL)))
        return adtls_fail(error, "cannot start an event loop");
    for (size_t i = 0; i < ADTLS_LENGTH(signals); i++) {
        server.stop[i] = evsignal_new(server.base, signals[i], on_stop, NULL);
        if (!server.stop[i] || evsignal_add(server.stop[i], NULL) != 0)
            return adtls_fail(error, "cannot watch for signals");
    }
    return true;
}

static void release(void)
{
    if (server.http)
        evhttp_free(server.http);
    if (server.agent_listener)
        evconnlistener_free(server.agent_listener);
    for (size_t i = 0; i < ADTLS_LENGTH(server.stop); i++)
        if (server.stop[i])
            event_free(server.stop[i]);
    if (server.resume)
        event_free(server.resume);
    if (server.base)
        event_base_free(server.base);
    memset(&server, 0, sizeof server);
}

bool adtls_serve(const struct adtls_source *source, const struct adtls_endpoint *http,
                 const struct adtls_endpoint *agent, struct adtls_error *error)
{
    server.source = source;
    bool fine = start_loop(error) && (!http->size || start_http(http, error));
    if (fine && agent->size) {
        server.agent_listener = listen_on(agent, "agent checks", on_agent_check, error);
        fine = server.agent_listener != NULL;
    }
    if (fine) {
        look();
        fine = event_base_dispatch(server.base) == 0 || adtls_fail(error, "the event loop failed");
    }
    release();
    return fine;
}
