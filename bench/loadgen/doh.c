#include "doh.h"

#include <nghttp2/nghttp2.h>
#include <openssl/evp.h>
#include <string.h>

#define MEDIA_TYPE "application/dns-message"

enum {
    MAX_PATH = MAX_DOH_PATH + sizeof "?dns=" + 4 * (MAX_QUERY / 3 + 1),
};

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *doh)
{
    (void)flags, (void)doh;
    if (name_size != strlen(":status") || memcmp(name, ":status", name_size) != 0)
        return 0;
    struct query *query = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (query)
        query->doh.status_ok = value_size == 3 && memcmp(value, "200", 3) == 0;
    return 0;
}

static int on_body(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *doh)
{
    (void)flags, (void)doh;
    struct query *query = nghttp2_session_get_stream_user_data(session, stream);
    if (query && query->doh.body.size <= UINT16_MAX)
        buffer_append(&query->doh.body, data, size);
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t error, void *argument)
{
    struct doh *doh = argument;
    struct exchange *exchange = doh->pipeline->exchange;
    struct query *query = nghttp2_session_get_stream_user_data(session, stream);
    if (!query)
        return 0;
    query->doh.stream = 0;
    /* It crossed the GOAWAY, and is asked again once the connection has ended. */
    if (error == NGHTTP2_REFUSED_STREAM && doh->told_to_go &&
        exchange->settings->mode == MODE_REPLAY)
        return 0;
    /* A reset may carry NO_ERROR too. */
    if (query->doh.is_whole && query->doh.status_ok) {
        exchange_on_answer(query, query->doh.body.data, query->doh.body.size);
    } else {
        exchange->stats.last_error =
            query->doh.is_whole ? "HTTP status other than 200" : "HTTP/2 stream reset";
        exchange_settle(query, FAILED);
    }
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct doh *doh = argument;
    doh->told_to_go |= frame->hd.type == NGHTTP2_GOAWAY;
    struct query *query = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (query && (frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS))
        query->doh.is_whole = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    return 0;
}

/* Gives up a query's stream, if it still has one. */
static void cancel(void *argument, struct query *query)
{
    const struct doh *doh = argument;
    if (doh->session && query->doh.stream > 0) {
        nghttp2_session_set_stream_user_data(doh->session, query->doh.stream, NULL);
        nghttp2_submit_rst_stream(doh->session, 0, query->doh.stream, NGHTTP2_CANCEL);
    }
}

void doh_open(struct doh *doh, struct pipeline *pipeline, const char *authority)
{
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if (!callbacks) {
        if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
            die(EXIT_FAILURE, "out of memory");
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_body);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_option_set_peer_max_concurrent_streams(options, 100);
    }
    *doh = (struct doh){.pipeline = pipeline, .authority = authority};
    pipeline->on_settled = cancel;
    pipeline->transport = doh;
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)pipeline->exchange->settings->doh_window},
    };
    if (nghttp2_session_client_new2(&doh->session, callbacks, doh, options) != 0 ||
        nghttp2_submit_settings(doh->session, 0, settings, COUNT_OF(settings)) != 0 ||
        nghttp2_session_set_local_window_size(doh->session, 0, 0, MAX_DOH_WINDOW) != 0)
        die(EXIT_FAILURE, "out of memory");
}

void doh_close(struct doh *doh)
{
    nghttp2_session_del(doh->session);
    doh->session = NULL;
}

bool doh_read(struct doh *doh, const uint8_t *data, size_t size)
{
    return size == 0 || nghttp2_session_mem_recv(doh->session, data, size) >= 0;
}

static ssize_t read_request_body(nghttp2_session *session, int32_t stream, uint8_t *out,
                                 size_t room, uint32_t *flags, nghttp2_data_source *source,
                                 void *argument)
{
    (void)source;
    const struct doh *doh = argument;
    struct query *query = nghttp2_session_get_stream_user_data(session, stream);
    if (!query)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    uint8_t message[MAX_QUERY];
    size_t left = message_write(message, 0, &query->question, doh->pipeline->exchange->settings) -
                  query->doh.request_bytes_sent;
    size_t size = left < room ? left : room;
    memcpy(out, message + query->doh.request_bytes_sent, size);
    query->doh.request_bytes_sent += size;
    if (size == left)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static void write_get_path(char *path, const char *base, const uint8_t *message, size_t size)
{
    char *at = stpcpy(stpcpy(path, base), strchr(base, '?') ? "&dns=" : "?dns=");
    EVP_EncodeBlock((uint8_t *)at, message, (int)size);
    for (; *at && *at != '='; at++)
        if (*at == '+' || *at == '/')
            *at = *at == '+' ? '-' : '_';
    *at = '\0';
}

/* Only a value that outlives the request may go uncopied. */
static nghttp2_nv header(const char *name, const char *value, bool lasting)
{
    uint8_t flags = NGHTTP2_NV_FLAG_NO_COPY_NAME | (lasting ? NGHTTP2_NV_FLAG_NO_COPY_VALUE : 0);
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), flags};
}

static bool submit(struct doh *doh, struct query *query)
{
    const struct population_settings *settings = doh->pipeline->exchange->settings;
    bool get = settings->doh_get;
    uint8_t message[MAX_QUERY];
    char path[MAX_PATH], length[24] = "";
    /* The stream identifies the answer, so the ID is 0, as RFC 8484 advises. */
    size_t size = message_write(message, 0, &query->question, settings);
    if (get)
        write_get_path(path, settings->doh_path, message, size);
    else
        snprintf(length, sizeof length, "%zu", size);
    const nghttp2_nv headers[] = {
        header(":method", get ? "GET" : "POST", true),
        header(":scheme", "https", true),
        header(":authority", doh->authority, true),
        header(":path", get ? path : settings->doh_path, !get),
        header("accept", MEDIA_TYPE, true),
        header("content-type", MEDIA_TYPE, true),
        header("content-length", length, false),
    };
    const nghttp2_data_provider body = {.read_callback = read_request_body};
    query->doh.stream = nghttp2_submit_request(
        doh->session, NULL, headers, COUNT_OF(headers) - (get ? 2 : 0), get ? NULL : &body, query);
    return query->doh.stream > 0;
}

static bool take_frames(nghttp2_session *session, struct buffer *out)
{
    const uint8_t *data;
    ssize_t size;
    while ((size = nghttp2_session_mem_send(session, &data)) > 0)
        buffer_append(out, data, (size_t)size);
    return size == 0;
}

bool doh_write(struct doh *doh, struct buffer *out, bool *asked)
{
    nghttp2_session *session = doh->session;
    uint32_t streams =
        nghttp2_session_get_remote_settings(session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    if (!take_frames(session, out) ||
        (!nghttp2_session_want_read(session) && !nghttp2_session_want_write(session)))
        return false;
    bool has_room = doh->pipeline->in_flight.count < streams && !doh->told_to_go;
    struct query *query = has_room ? exchange_next_to_send(doh->pipeline) : NULL;
    *asked = query != NULL;
    /* Left alone, nghttp2 sends all headers before any body, and Knot Resolver resets those
     * streams. */
    return !query || (submit(doh, query) && take_frames(session, out));
}
