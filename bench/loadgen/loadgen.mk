LOADGEN := build/adtls/bin/adtls-loadgen
LOADGEN_SANITIZED := build/asan/bin/adtls-loadgen
LOADGEN_AWS_LC := build/aws-lc/bin/adtls-loadgen
LOADGEN_SOURCES := $(wildcard bench/loadgen/*.c plugin/json/*.c)
LOADGEN_TLS = $$(pkg-config --cflags --libs openssl)
LOADGEN_LIBS = $(LOADGEN_TLS) $$(pkg-config --cflags --libs libevent_core ldns libnghttp2) -lm

.PHONY: loadgen loadgen-asan loadgen-aws-lc

# The bench prefers the one on AWS-LC, so once built that must not go stale.
loadgen: $(LOADGEN) $(wildcard $(LOADGEN_AWS_LC)) ## build the load generator

loadgen-asan: $(LOADGEN_SANITIZED) ## build the load generator with ASan and UBSan

loadgen-aws-lc: $(LOADGEN_AWS_LC) ## build the load generator on AWS-LC, with DoQ

$(LOADGEN_SANITIZED): LOADGEN_CFLAGS = $(SANITIZE)

# libldns brings the system's libcrypto, and must not find AWS-LC's functions in its place.
$(LOADGEN_AWS_LC): LOADGEN_CFLAGS = -isystem $(AWS_LC)/include -isystem $(NGTCP2)/include
$(LOADGEN_AWS_LC): LOADGEN_TLS = $(NGTCP2)/lib/libngtcp2_crypto_boringssl.a $(NGTCP2)/lib/libngtcp2.a \
	$(AWS_LC)/lib/libssl.a $(AWS_LC)/lib/libcrypto.a -lstdc++ -pthread \
	-Wl,--exclude-libs,ALL $$(sed -n 's/^WRAP(\(.*\));$$/-Wl,--wrap=\1/p' bench/loadgen/tls_library_aws_lc.c)
$(LOADGEN_AWS_LC): $(NGTCP2)/installed

# Renamed into place, so that a running bench never starts half a program.
$(LOADGEN) $(LOADGEN_SANITIZED) $(LOADGEN_AWS_LC): $(LOADGEN_SOURCES) \
		$(wildcard bench/loadgen/*.h plugin/json/*.h) | packages-build
	@echo 'Building $@'
	@mkdir -p $(@D)
	@$(CC) $(OUR_CFLAGS) $(LOADGEN_CFLAGS) -Iplugin $(LOADGEN_SOURCES) $(OUR_LDFLAGS) \
		$(LOADGEN_LIBS) -o $@.$$$$ && mv $@.$$$$ $@
