#include "operator/incidents.h"

static bool has_run_out(const struct adtls_incident *incident, uint64_t now_ns)
{
    return adtls_elapsed(incident->when_ns, now_ns) > ADTLS_INCIDENT_LIFETIME_NS;
}

void adtls_incidents_note(struct adtls_incidents *incidents, struct adtls_incident incident)
{
    struct adtls_incident *set = incidents->sets[incident.key % ADTLS_INCIDENT_SETS], *place = set;
    for (size_t i = 1; i < ADTLS_INCIDENT_WAYS && place->key != incident.key; i++)
        if (set[i].key == incident.key || set[i].when_ns < place->when_ns)
            place = &set[i];
    *place = incident;
}

struct adtls_incident adtls_incidents_last(const struct adtls_incidents *incidents, uint64_t key,
                                           uint64_t now_ns)
{
    const struct adtls_incident *set = incidents->sets[key % ADTLS_INCIDENT_SETS];
    for (size_t i = 0; i < ADTLS_INCIDENT_WAYS; i++)
        if (set[i].key == key && !has_run_out(&set[i], now_ns))
            return set[i];
    return (struct adtls_incident){0};
}

void adtls_incidents_wipe_some(struct adtls_incidents *incidents, uint64_t now_ns)
{
    struct adtls_incident *set = incidents->sets[incidents->next_to_wipe++ % ADTLS_INCIDENT_SETS];
    for (size_t i = 0; i < ADTLS_INCIDENT_WAYS; i++)
        if (set[i].when_ns && has_run_out(&set[i], now_ns))
            set[i] = (struct adtls_incident){0};
}
