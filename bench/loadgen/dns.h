/* Limits and names that the DNS itself sets. */
#ifndef LOADGEN_DNS_H
#define LOADGEN_DNS_H

enum {
    MAX_NAME = 255,
    RCODES = 32, /* the last stands for all higher ones */
};

/* Valid until the next call. */
const char *rcode_name(int rcode);
/* Gives -1 for an unknown name. */
int rcode_from_name(const char *name);

#endif
