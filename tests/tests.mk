# The test and lint targets. PYTEST_FLAGS goes to pytest, as in PYTEST_FLAGS='-k ticket'.
.PHONY: test check test-unit test-one test-python python-test-programs test-asan test-unbound test-replays
.PHONY: callback-cost lint lint-changed format openssl35

PURE_SOURCES := $(filter-out plugin/unbound/% plugin/stat/%,$(wildcard plugin/*/*.c))
SIMULATOR_SOURCES := $(wildcard tests/simulator/*.c plugin/admission/*.c) plugin/base/address.c
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_CFLAGS := $(OUR_CFLAGS) -U_FORTIFY_SOURCE $(SANITIZE) -Iplugin -Itests -MMD -MP
ASAN_TESTS := $(wildcard tests/daemon tests/topdomains)
PYTEST := $(VENV)/pytest -q
PYTEST_SIDE_BY_SIDE := $(PYTEST) -n auto --maxschedchunk 1
# What `make check` and `make try-series` run against the daemon.
CORE_TESTS := -m 'not alone' $(patsubst %,tests/daemon/test_%.py, \
	access admission like_stock options proxy request_list sharing slots stream suites)
DAEMON_TEST_TOOLS := venv loadgen stat stat-asan packages-test packages-run
ALL_CORES = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Only the first step is indifferent to timing. The others follow one by one, also under -j.
test: ## run every test
	@$(MAKE) $(ALL_CORES) --output-sync=line test-replays test-unit test-fuzz asan tsan python-test-programs \
		test-aws-lc-unbound
	@scripts/test-unbound.sh --streams
	@$(MAKE) test-asan
	@$(MAKE) soak-asan
	@$(MAKE) soak-tsan
	@$(MAKE) test-aws-lc
	@$(MAKE) test-python

check: ## the fast loop: lint of what changed, the unit tests and the core of the daemon tests
	@$(MAKE) $(ALL_CORES) --output-sync=line lint-changed test-unit daemon stock $(DAEMON_TEST_TOOLS)
	@$(PYTEST_SIDE_BY_SIDE) $(CORE_TESTS) tests/release tests/make/test_structure.py $(PYTEST_FLAGS)

test-unit: $(UNIT_TESTS) ## run the C unit tests and the simulator
	@set -e; for test in $^; do $$test; done

# The long timeout leaves room for building stock Unbound, should the test ask for it.
test-one: daemon $(DAEMON_TEST_TOOLS) ## run one daemon test: TEST=FILE[::NAME]
	$(if $(value TEST),,$(error name a test, as in: make test-one TEST=tests/daemon/test_control.py))
	@$(PYTEST) --timeout 600 "$$TEST" $(PYTEST_FLAGS)

python-test-programs: all aws-lc stock peers loadgen-asan openssl35 quic-go | packages-test

test-python: python-test-programs ## test the real daemon and the bench
	@$(PYTEST_SIDE_BY_SIDE) $(PYTEST_FLAGS)

test-asan: all asan stock openssl35 | packages-test ## test the daemon under ASan and UBSan
	@ADTLS_BUILD=asan $(PYTEST_SIDE_BY_SIDE) $(ASAN_TESTS) $(PYTEST_FLAGS)

test-unbound: daemon | packages-test packages-run ## run Unbound's own tests on the patched tree
	@scripts/test-unbound.sh

# After the fuzzers' archive, as two makes must not work in Unbound's object folder at once.
test-replays: daemon | build/fuzz/unbound.a packages-test packages-run
	@scripts/test-unbound.sh --replays

callback-cost: all | packages-test ## count the instructions that the callback adds to a handshake
	@$(PYTEST) -s tests/cost

openssl35:
	@scripts/fetch-openssl35.sh

lint: daemon venv aws-lc-daemon | packages-lint packages-test ## check format, types and common faults
	@scripts/lint.sh

lint-changed: daemon venv | packages-lint packages-test
	@scripts/lint.sh --changed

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
	@$(CC) $(CFLAGS) -fPIE -DATTR_FALLTHROUGH= -I$(@D)/siphash -c $(@D)/siphash/util/siphash.c -o $@

build/unit/plugin.a: $(patsubst %.c,build/unit/%.o,$(PURE_SOURCES)) build/unit/siphash.o
	@rm -f $@ && $(AR) qcs $@ $^

build/unit/test_%: tests/unit/test_%.c build/unit/plugin.a
	@$(CC) $(UNIT_CFLAGS) $< build/unit/plugin.a $(OUR_LDFLAGS) -lcmocka -lssl -lcrypto -lm -o $@

# Sanitizers would make these twenty times as slow.
build/unit/test_simulation build/unit/test_promise: build/unit/%: tests/unit/%.c $(SIMULATOR_SOURCES) \
		$(wildcard tests/simulator/*.h plugin/admission/*.h plugin/base/*.h) build/unit/siphash.o
	@$(CC) $(OUR_CFLAGS) -Iplugin -Itests $(filter-out %.h,$^) $(OUR_LDFLAGS) -lcmocka -lm -o $@

-include $(wildcard build/unit/*.d build/unit/*/*/*.d)
