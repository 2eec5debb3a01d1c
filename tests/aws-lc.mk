# The tests of the build on AWS-LC.
.PHONY: test-aws-lc test-aws-lc-unbound test-doq-asan soak-doq quic-go

AWS_LC_TESTS := $(patsubst %,tests/daemon/test_%.py, \
	admission buffers handshake_cost libraries lockouts monitor plain_fixes promises proxy reload_keys \
	renewal stream suites)

test-aws-lc: all aws-lc stock openssl35 | packages-test ## test TLS, streams and lockouts on AWS-LC
	@ADTLS_BUILD=aws-lc $(PYTEST_SIDE_BY_SIDE) $(AWS_LC_TESTS) $(PYTEST_FLAGS)

# test-python runs these on the plain build.
test-doq-asan: aws-lc-asan loadgen-aws-lc quic-go $(DAEMON_TEST_TOOLS) ## test DoQ under ASan and UBSan
	@ADTLS_BUILD=aws-lc-asan $(PYTEST_SIDE_BY_SIDE) $(wildcard tests/daemon/test_doq*.py) $(PYTEST_FLAGS)

soak-doq: loadgen-aws-lc ## a short soak with DoQ, under ASan and UBSan
	@$(MAKE) soak SOAK_BUILD=aws-lc-asan SOAK_SECONDS=60

quic-go: build/quic-go/client ## build the tests' DoQ client on quic-go, where Go is installed

build/quic-go/client: $(wildcard tests/quic-go/*)
	@scripts/build-quic-go.sh

test-aws-lc-unbound: aws-lc-daemon | packages-test packages-run
	@scripts/test-unbound.sh --dnssec aws-lc

# The handshake fuzzer needs none of Unbound.
AWS_LC_FUZZ_SOURCES := $(addprefix tests/fuzz/,fuzz_handshake.c fuzz.c tls_peers.c) plugin/level/rules.c \
	$(wildcard plugin/base/*.c plugin/options/*.c plugin/tls/*.c) plugin/topdomains/name.c build/unit/siphash.o

build/fuzz/fuzz_handshake_aws_lc: $(AWS_LC_FUZZ_SOURCES) $(wildcard plugin/tls/*.h) $(AWS_LC)/installed | fuzz-runtime
	@mkdir -p $(@D)
	@clang $(SANITIZE) -fsanitize=fuzzer -std=gnu11 -D_GNU_SOURCE= -Iplugin -isystem $(AWS_LC)/include \
		$(AWS_LC_FUZZ_SOURCES) -L$(AWS_LC)/lib -lssl -lcrypto -lm -o $@
