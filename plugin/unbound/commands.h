#pragma once

/* The commands of unbound-control: name, arguments and help. adtls_command_NAME runs each. */
/* clang-format off */
#define ADTLS_COMMAND_TABLE(X) \
    X(status, "", "show the TLS level and why, load and counts") \
    X(level, "LEVEL|auto [SECONDS]", "override the level: strong, balanced or fast") \
    X(history, "", "list recent changes of level") \
    X(sources, "[COUNT]", "list the heaviest networks") \
    X(source, "ADDRESS", "show how a client stands") \
    X(block, "NETBLOCK [SECONDS]", "close and refuse a netblock's clients") \
    X(unblock, "NETBLOCK", "lift a block") \
    X(exempt, "NETBLOCK [SECONDS]", "serve a netblock first") \
    X(unexempt, "NETBLOCK", "lift an exemption") \
    X(zone, "ZONE protect|exempt|auto [SECONDS]", "throttle a zone, or never") \
    X(drain, "[SECONDS|off]", "take no newcomers, and let clients go") \
    X(zones, "", "list the zones with the most failed lookups") \
    X(reload_keys, "", "renew the certificates and ticket keys alone")

/* clang-format on */
