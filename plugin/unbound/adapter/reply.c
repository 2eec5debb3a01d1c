#include "config.h"

#include "unbound/adapter/reply.h"

#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/netevent.h"

enum adtls_counter adtls_transport_counter(const struct comm_point *point)
{
    switch (point->type) {
    case comm_udp:
        return ADTLS_COUNT_OVER_UDP;
    case comm_http:
        return ADTLS_COUNT_OVER_DOH;
    case comm_doq:
        return ADTLS_COUNT_OVER_DOQ;
    default:
        return point->ssl ? ADTLS_COUNT_OVER_DOT : ADTLS_COUNT_OVER_TCP;
    }
}

uint64_t adtls_reply_asked_ns(const struct comm_reply *reply)
{
    return reply->adtls_asked_ns;
}

void adtls_reply_set_asked_ns(struct comm_reply *reply, uint64_t asked_ns)
{
    reply->adtls_asked_ns = asked_ns;
}

static struct adtls_cursor contents(sldns_buffer *buffer)
{
    return adtls_cursor_over(sldns_buffer_begin(buffer), sldns_buffer_limit(buffer));
}

struct adtls_cursor adtls_reply_prompt_answer(const struct comm_reply *reply)
{
    return contents(reply->c->buffer);
}

struct adtls_cursor adtls_reply_late_answer(const struct comm_reply *reply)
{
    const struct comm_point *point = reply->c;
    return contents(point->tcp_req_info ? point->tcp_req_info->spool_buffer : point->buffer);
}
