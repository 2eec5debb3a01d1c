# The test and lint targets. PYTEST_FLAGS goes to pytest, as in PYTEST_FLAGS='-k ticket'.
.PHONY: test test-unit test-python test-asan test-unbound callback-cost lint format openssl35

PURE_SOURCES := $(filter-out plugin/unbound/% plugin/stat/%,$(wildcard plugin/*/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_CFLAGS := $(OUR_CFLAGS) -U_FORTIFY_SOURCE $(SANITIZE) -Iplugin -MMD -MP
ASAN_TESTS := $(wildcard tests/daemon tests/topdomains)

# One after the other, also under -j: they would compete for the processor.
test: ## run every test
	@$(MAKE) test-unit
	@$(MAKE) test-unbound
	@$(MAKE) test-asan
	@$(MAKE) test-fuzz
	@$(MAKE) soak-asan
	@$(MAKE) test-python

test-unit: $(UNIT_TESTS) ## run the C unit tests, under ASan and UBSan
	@set -e; for test in $^; do $$test; done

test-python: all stock peers loadgen-asan openssl35 | packages-test ## test the real daemon and the bench
	@$(VENV)/pytest -q $(PYTEST_FLAGS)

test-asan: all asan stock openssl35 | packages-test ## test the daemon under ASan and UBSan
	@ADTLS_BUILD=asan $(VENV)/pytest -q $(ASAN_TESTS) $(PYTEST_FLAGS)

test-unbound: daemon | packages-test packages-run ## run Unbound's own tests on the patched tree
	@scripts/test-unbound.sh

callback-cost: all | packages-test ## count the instructions that the callback adds to a handshake
	@$(VENV)/pytest -q -s tests/cost

openssl35:
	@scripts/fetch-openssl35.sh

lint: daemon venv | packages-lint packages-test ## check format, types and common faults
	@scripts/lint.sh

format: venv | packages-lint ## format our C and Python
	@scripts/lint.sh --format

build/unit/plugin/%.o: plugin/%.c | packages-test packages-build
	@mkdir -p $(@D)
	@$(CC) $(UNIT_CFLAGS) -c $< -o $@

build/unit/siphash.o: | daemon
	@mkdir -p $(@D)
	@$(CC) $(SANITIZE) -fPIE -Ibuild/obj/adtls -Ibuild/src/adtls -c build/src/adtls/util/siphash.c -o $@

build/unit/plugin.a: $(PURE_SOURCES:%.c=build/unit/%.o) build/unit/siphash.o
	@rm -f $@ && $(AR) qcs $@ $^

build/unit/test_%: tests/unit/test_%.c build/unit/plugin.a
	@$(CC) $(UNIT_CFLAGS) $< build/unit/plugin.a $(OUR_LDFLAGS) -lcmocka -lssl -lcrypto -lm -o $@

-include $(wildcard build/unit/*.d build/unit/plugin/*/*.d)
