#include "dns.h"

#include <stdbool.h> /* or ldns defines a bool of its own */

#include <ldns/ldns.h>
#include <strings.h>

const char *rcode_name(int rcode)
{
    static char numbered[24];
    const ldns_lookup_table *known = ldns_lookup_by_id(ldns_rcodes, rcode);
    if (rcode == LDNS_RCODE_NOTIMPL) /* ldns departs from the registry's spelling */
        return "NOTIMP";
    if (known)
        return known->name;
    snprintf(numbered, sizeof numbered, "RCODE%d", rcode);
    return numbered;
}

int rcode_from_name(const char *name)
{
    for (int rcode = 0; rcode < RCODES; rcode++)
        if (strcasecmp(name, rcode_name(rcode)) == 0)
            return rcode;
    return -1;
}
