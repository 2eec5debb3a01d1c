# The test and lint targets. PYTEST_FLAGS goes to pytest, as in PYTEST_FLAGS='-k ticket'.
.PHONY: test test-unit test-one test-python test-asan test-unbound callback-cost lint format openssl35

PURE_SOURCES := $(filter-out plugin/unbound/% plugin/stat/%,$(wildcard plugin/*/*.c))
SIMULATOR_SOURCES := $(wildcard tests/simulator/*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_CFLAGS := $(OUR_CFLAGS) -U_FORTIFY_SOURCE $(SANITIZE) -Iplugin -Itests -MMD -MP
ASAN_TESTS := $(wildcard tests/daemon tests/topdomains)
PYTEST := $(VENV)/pytest -q
PYTEST_SIDE_BY_SIDE := $(PYTEST) -n auto --maxschedchunk 1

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

# The long timeout leaves room for building stock Unbound, should the test ask for it.
test-one: daemon venv loadgen stat stat-asan | packages-test packages-run ## run one daemon test: TEST=FILE[::NAME]
	$(if $(value TEST),,$(error name a test, as in: make test-one TEST=tests/daemon/test_control.py))
	@$(PYTEST) --timeout 600 "$$TEST" $(PYTEST_FLAGS)

test-python: all stock peers loadgen-asan openssl35 | packages-test ## test the real daemon and the bench
	@$(PYTEST_SIDE_BY_SIDE) $(PYTEST_FLAGS)

test-asan: all asan stock openssl35 | packages-test ## test the daemon under ASan and UBSan
	@ADTLS_BUILD=asan $(PYTEST_SIDE_BY_SIDE) $(ASAN_TESTS) $(PYTEST_FLAGS)

test-unbound: daemon | packages-test packages-run ## run Unbound's own tests on the patched tree
	@scripts/test-unbound.sh

callback-cost: all | packages-test ## count the instructions that the callback adds to a handshake
	@$(PYTEST) -s tests/cost

openssl35:
	@scripts/fetch-openssl35.sh

lint: daemon venv | packages-lint packages-test ## check format, types and common faults
	@scripts/lint.sh

format: venv | packages-lint ## format our C and Python
	@scripts/lint.sh --format

build/unit/%.o: %.c | packages-test packages-build
	@mkdir -p $(@D)
	@$(CC) $(UNIT_CFLAGS) -c $< -o $@

# The daemon's own hash, straight from the tarball. Of config.h it needs only the C library's headers.
build/unit/siphash.o: $(TARBALL)
	@mkdir -p $(@D)/siphash
	@tar -xf $< -C $(@D)/siphash --strip-components=1 --no-same-owner --wildcards '*/util/siphash.[ch]'
	@printf '#include <%s.h>\n' assert stdint stdio string >$(@D)/siphash/config.h
	@$(CC) $(SANITIZE) -fPIE -DATTR_FALLTHROUGH= -I$(@D)/siphash -c $(@D)/siphash/util/siphash.c -o $@

build/unit/plugin.a: $(patsubst %.c,build/unit/%.o,$(PURE_SOURCES) $(SIMULATOR_SOURCES)) build/unit/siphash.o
	@rm -f $@ && $(AR) qcs $@ $^

build/unit/test_%: tests/unit/test_%.c build/unit/plugin.a
	@$(CC) $(UNIT_CFLAGS) $< build/unit/plugin.a $(OUR_LDFLAGS) -lcmocka -lssl -lcrypto -lm -o $@

-include $(wildcard build/unit/*.d build/unit/*/*/*.d)
