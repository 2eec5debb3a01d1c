/* What one client is to get, decided from its hello and the level. */
#pragma once

#include "include/level.h"
#include "tls/groups.h"
#include "tls/suites.h"

enum adtls_certificates {
    ADTLS_FIRST_ONLY,
    ADTLS_SECOND_ONLY,
    ADTLS_EITHER,
    ADTLS_FIRST_IF_USABLE,
};

struct adtls_plan {
    enum adtls_level level;
    enum adtls_suite suite; /* ADTLS_OTHER_SUITE where the library's own choice will do */
    struct adtls_group_choice group;
    enum adtls_certificates certificates;
};
