/* The result, as JSON. Within one version, keys may be added but never changed. */
#ifndef LOADGEN_REPORT_H
#define LOADGEN_REPORT_H

#include "run.h"

void report_write(FILE *out, const struct run *run);

#endif
