#include "config.h"

#include "unbound/adapter/buffer.h"

#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/netevent.h"

void adtls_buffer_give_up(struct comm_point *handler, struct sldns_buffer *shared)
{
    sldns_buffer *buffer = handler->buffer;
    if (!shared || sldns_buffer_capacity(shared) != sldns_buffer_capacity(buffer))
        return;
    free(sldns_buffer_begin(buffer));
    sldns_buffer_init_frm_data(buffer, sldns_buffer_begin(shared), sldns_buffer_capacity(shared));
}

bool adtls_buffer_provide(struct comm_point *handler)
{
    sldns_buffer *buffer = handler->buffer;
    if (!buffer->_fixed)
        return true;
    uint8_t *bytes = malloc(sldns_buffer_capacity(buffer));
    if (!bytes)
        return false;
    buffer->_data = bytes;
    buffer->_fixed = 0;
    return true;
}

struct sldns_buffer *adtls_buffer_borrow(struct comm_point *handler, struct worker *worker)
{
    sldns_buffer *own = handler->buffer;
    handler->buffer = worker->front->udp_buff;
    return own;
}

void adtls_buffer_restore(struct comm_point *handler, struct sldns_buffer *own)
{
    handler->buffer = own;
}
