#pragma once

/* The commands of unbound-control: name, arguments and help. adtls_command_NAME runs each. */
/* clang-format off */
#define ADTLS_COMMAND_TABLE(X) \
    X(status, "", "show the TLS level and why, load and counts") \
    X(level, "LEVEL|auto [SECONDS]", "override the level: strong, balanced or fast") \
    X(history, "", "list recent changes of level") \
    X(zones, "", "list the zones with the most failed lookups")

/* clang-format on */
