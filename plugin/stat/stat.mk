STAT := build/adtls/bin/adtls-stat
STAT_SANITIZED := build/asan/bin/adtls-stat
STAT_SOURCES := $(wildcard plugin/stat/*.c plugin/json/*.c)
STAT_INPUTS := $(STAT_SOURCES) $(wildcard plugin/stat/*.h plugin/json/*.h plugin/include/*.h plugin/base/*.h)

.PHONY: stat stat-asan

stat: $(STAT) ## build adtls-stat

stat-asan: $(STAT_SANITIZED)

$(STAT_SANITIZED): STAT_CFLAGS = -U_FORTIFY_SOURCE $(SANITIZE)

build/%/bin/adtls-stat: $(STAT_INPUTS) | packages-build
	@echo 'Building $@'
	@mkdir -p $(@D)
	@$(CC) $(OUR_CFLAGS) $(STAT_CFLAGS) -Iplugin $(STAT_SOURCES) $(OUR_LDFLAGS) \
		$$(pkg-config --cflags --libs libevent) -o $@.$$$$ && mv $@.$$$$ $@
