#include "options/warnings.h"

#include "admission/memory.h"

#define FEWEST_SLOTS 32
#define FEWEST_QUIC_SLOTS 500
#define SHORTEST_IDLE_TIMEOUT_MS 2000

static void warn_of_tls_ports(const struct adtls_surroundings *surroundings,
                              const struct adtls_options *options, void (*warn)(const char *text))
{
    struct adtls_error line;
    if (surroundings->slots == 0) {
        warn("the TLS ports stay closed, as do-tcp is off or incoming-num-tcp is 0");
        return;
    }
    if (!surroundings->has_key)
        warn("without tls-service-key, the TLS ports do not speak TLS");
    if (surroundings->slots < FEWEST_SLOTS) {
        adtls_fail(&line,
                   "incoming-num-tcp: each thread keeps only %zu connections on a TLS port, and "
                   "other clients need handshake after handshake; try 1000",
                   surroundings->slots);
        warn(line.text);
    }
    if (surroundings->idle_timeout_ms < SHORTEST_IDLE_TIMEOUT_MS) {
        adtls_fail(&line,
                   "tcp-idle-timeout: after %d milliseconds a client needs a new handshake; "
                   "try 30000",
                   surroundings->idle_timeout_ms);
        warn(line.text);
    }
    if (surroundings->has_key && options->ladder &&
        !adtls_suites_leave_a_choice(surroundings->allowed_suites))
        warn("tls-ciphersuites, tls-protocols or the system's policy allows fewer than two of the "
             "ladder's suites, so it has no choice; if that is meant, set adtls-ladder: no");
}

static void warn_of_quic(const struct adtls_surroundings *surroundings,
                         const struct adtls_options *options, void (*warn)(const char *text))
{
    size_t slots = adtls_plan_memory(surroundings->quic_bytes).slots;
    if (options->admission && slots < FEWEST_QUIC_SLOTS) {
        struct adtls_error line;
        adtls_fail(&line,
                   "quic-size: with admission it bounds real memory, which leaves room for about "
                   "%zu DoQ connections; try 256m",
                   slots);
        warn(line.text);
    }
    if (surroundings->quic_has_one_thread)
        warn("so-reuseport: without it, one thread serves all of DoQ");
}

void adtls_warn_of_surroundings(const struct adtls_surroundings *surroundings,
                                const struct adtls_options *options, void (*warn)(const char *text))
{
    if (surroundings->has_tls_port)
        warn_of_tls_ports(surroundings, options, warn);
    if (surroundings->ignores_tls_port)
        warn("interface-automatic overrules interface, so a TLS port stays closed; list it in "
             "interface-automatic-ports");
    if (surroundings->has_quic)
        warn_of_quic(surroundings, options, warn);
    if (surroundings->dead_quic_port) {
        struct adtls_error line;
        adtls_fail(&line,
                   "quic-port: this build has no DNS over QUIC, so port %d does not serve it; use "
                   "the build on AWS-LC (make aws-lc, or make deb TLS=aws-lc), or build on "
                   "OpenSSL 3.5 or later with ngtcp2 installed",
                   surroundings->dead_quic_port);
        warn(line.text);
    }
    if (surroundings->widely_limited && options->admission) {
        struct adtls_error line;
        adtls_fail(&line,
                   "tcp-connection-limit: all of %s shares one count, so one client can use it "
                   "up and lock out the others before admission sees them",
                   surroundings->widely_limited);
        warn(line.text);
    }
}
