LOADGEN := build/adtls/bin/adtls-loadgen
LOADGEN_SANITIZED := build/asan/bin/adtls-loadgen
LOADGEN_SOURCES := $(wildcard bench/loadgen/*.c plugin/json/*.c)
LOADGEN_LIBS = $$(pkg-config --cflags --libs libevent_core openssl ldns libnghttp2) -lm

.PHONY: loadgen loadgen-asan

loadgen: $(LOADGEN) ## build the load generator

loadgen-asan: $(LOADGEN_SANITIZED) ## build the load generator with ASan and UBSan

$(LOADGEN_SANITIZED): LOADGEN_CFLAGS = $(SANITIZE)

# Renamed into place, so that a running bench never starts half a program.
$(LOADGEN) $(LOADGEN_SANITIZED): $(LOADGEN_SOURCES) $(wildcard bench/loadgen/*.h plugin/json/*.h) | packages-build
	@echo 'Building $@'
	@mkdir -p $(@D)
	@$(CC) $(OUR_CFLAGS) $(LOADGEN_CFLAGS) -Iplugin $(LOADGEN_SOURCES) $(OUR_LDFLAGS) \
		$(LOADGEN_LIBS) -o $@.$$$$ && mv $@.$$$$ $@
