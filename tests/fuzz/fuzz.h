/* What the fuzzers share. Each defines LLVMFuzzerTestOneInput and fuzz_prepare. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/common.h"
#include "base/cursor.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Runs once, before any input: sets up, and calls fuzz_add_seed. */
void fuzz_prepare(void);
/* Writes to the directory that ADTLS_FUZZ_SEEDS names, if it is set. */
void fuzz_add_seed(const void *bytes, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Exactly as large as its contents, so that ASan sees a read of one byte too many. */
uint8_t *fuzz_copy(struct adtls_cursor bytes);
/* The text up to the separator or the end, for the caller to free. */
char *fuzz_take_text(struct adtls_cursor *input, char separator);
/* Whether the text has no control character other than those in `allowed`. */
bool fuzz_is_plain(const char *text, const char *allowed);
