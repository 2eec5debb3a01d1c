# Fuzzers, the soak and the fault tests. docs/testing.md describes them.
.PHONY: tsan fuzz test-fuzz fuzz-runtime soak soak-asan soak-tsan test-faults

SOAK_SECONDS ?= 1200
SOAK_BUILD ?= adtls
FUZZ_SECONDS ?= 600
FUZZ_RUNS ?= 5000
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c)) handshake_aws_lc

tsan: build/src/adtls.unpacked ## build the patched Unbound with TSan
	@CC='$(CC)' CFLAGS='-O1 -g -fsanitize=thread' $(ON_SYSTEM_OPENSSL) scripts/build-unbound.sh tsan adtls

test-faults: all stock | packages-test ## test hangs, a full disk, a clock jump and the like, and scan TLS
	@$(PYTEST_SIDE_BY_SIDE) tests/faults $(PYTEST_FLAGS)

soak: $(SOAK_BUILD:adtls=daemon) stock venv loadgen ## 20 minutes of load, floods and reloads (SOAK_SECONDS, SOAK_BUILD)
	@ADTLS_BUILD=$(SOAK_BUILD) SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) -s tests/soak/soak.py

soak-asan: ## a short soak under ASan and UBSan
	@$(MAKE) soak SOAK_BUILD=asan SOAK_SECONDS=60

soak-tsan: ## a short soak under TSan
	@$(MAKE) soak SOAK_BUILD=tsan SOAK_SECONDS=60

fuzz: $(FUZZERS:%=fuzz-%) ## run each fuzzer for ten minutes (FUZZ_SECONDS, FUZZERS)

fuzz-%: build/fuzz/fuzz_%
	@tests/fuzz/run.sh $* -max_total_time=$(FUZZ_SECONDS)

test-fuzz: $(FUZZERS:%=build/fuzz/fuzz_%) ## run each fuzzer briefly, with a fixed seed
	@set -e; for name in $(FUZZERS); do tests/fuzz/run.sh $$name -seed=1 -runs=$(FUZZ_RUNS); done

fuzz-runtime: | packages-fuzz packages-build
	@ls "$$(clang -print-resource-dir)"/lib/*/libclang_rt.fuzzer*.a >/dev/null 2>&1 || $(MAKE) packages-fuzz-runtime

FUZZ_CFLAGS := $(SANITIZE) -fsanitize=fuzzer-no-link -std=gnu11 -D_GNU_SOURCE= -Wall -Wextra -Wshadow -Werror \
	-Iplugin -isystem build/obj/adtls -isystem build/src/adtls -MD -MP
# Unbound's own objects, for the commands. Only our code is instrumented.
FUZZ_LIBRARIES := build/fuzz/ours.a build/fuzz/unbound.a
FUZZ_SOURCES := $(filter-out %absent.c plugin/stat/main.c tests/fuzz/fuzz.c tests/fuzz/fuzz_%, \
	$(wildcard plugin/*/*.c plugin/unbound/*/*.c tests/fuzz/*.c))
.PRECIOUS: build/fuzz/%.o build/fuzz/fuzz_%

build/fuzz/%.o: %.c | daemon fuzz-runtime
	@mkdir -p $(@D)
	@clang $(FUZZ_CFLAGS) -c $< -o $@

build/fuzz/ours.a: $(FUZZ_SOURCES:%.c=build/fuzz/%.o)
	@rm -f $@ && $(AR) qcs $@ $^

build/fuzz/unbound.a: daemon
	@mkdir -p $(@D) && rm -f $@
	@MAKEFLAGS= make -s -C build/obj/adtls archive --eval \
		'archive: ; $$(AR) qcs $(CURDIR)/$@ $$(patsubst %.lo,%.o,$$(filter-out adtls-%,$$(DAEMON_OBJ_LINK)))'
	@objcopy --localize-symbol=main $@

# A patch adds this parser to Unbound, so it is ours and is instrumented too.
build/fuzz/doh_target.o: build/src/adtls.unpacked | daemon fuzz-runtime
	@mkdir -p $(@D)
	@clang $(FUZZ_CFLAGS) -c build/src/adtls/util/doh_target.c -o $@

build/fuzz/fuzz_doh_target: build/fuzz/doh_target.o

build/fuzz/fuzz_%: build/fuzz/tests/fuzz/fuzz_%.o build/fuzz/tests/fuzz/fuzz.o $(FUZZ_LIBRARIES)
	@clang $(SANITIZE) -fsanitize=fuzzer $(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group \
		$(if $(SYSTEM_HAS_DOQ),$$(pkg-config --libs libngtcp2_crypto_ossl libngtcp2)) \
		-lssl -lcrypto -levent -lnghttp2 -lprotobuf-c -lhiredis -lsystemd -ldl -lm -o $@

-include $(wildcard build/fuzz/*/*/*.d build/fuzz/plugin/unbound/*/*.d)
