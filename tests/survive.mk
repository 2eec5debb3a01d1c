# Fuzzers, the soak and the fault tests. docs/testing.md describes them.
.PHONY: tsan fuzz test-fuzz soak soak-asan soak-tsan test-faults fuzz-runtime

FUZZ_SECONDS ?= 600
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
SOAK_SECONDS ?= 1200
SOAK_BUILD ?= adtls

tsan: build/src/adtls.unpacked ## build the patched Unbound with TSan
	@CC='$(CC)' CFLAGS='-O1 -g -fsanitize=thread' scripts/build-unbound.sh tsan adtls
