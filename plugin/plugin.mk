# Included by Unbound's Makefile, which sees this directory as $(srcdir)/adtls. Needs GNU make.
ADTLS := $(srcdir)/adtls
adtls_sources = $(patsubst $(ADTLS)/%,%,$(wildcard $(addprefix $(ADTLS)/,$(1))))
adtls_objects = $(patsubst %.c,adtls-%.lo,$(subst /,-,$(1)))

# Everything that reads a configuration; then what unbound-checkconf and the daemon add to that.
ADTLS_COMMON_SRC := $(call adtls_sources,base/*.c options/*.c level/rules.c tls/suites.c \
	unbound/adapter/config.c unbound/*/absent.c)
ADTLS_KEYS_SRC := $(filter-out $(ADTLS_COMMON_SRC),$(call adtls_sources,tls/*.c \
	unbound/adapter/settings.c))
ADTLS_CHECKCONF_SRC := unbound/adapter/checkconf.c
ADTLS_DAEMON_SRC := $(filter-out $(ADTLS_COMMON_SRC) $(ADTLS_CHECKCONF_SRC), \
	$(call adtls_sources,admission/*.c host/*.c level/*.c operator/*.c stream/*.c tls/*.c unbound/*/*.c topdomains/*.c))
ADTLS_SRC := $(ADTLS_COMMON_SRC) $(ADTLS_CHECKCONF_SRC) $(ADTLS_DAEMON_SRC)

COMMON_OBJ_WITHOUT_NETCALL += $(call adtls_objects,$(ADTLS_COMMON_SRC))
CHECKCONF_OBJ += $(call adtls_objects,$(ADTLS_CHECKCONF_SRC) $(ADTLS_KEYS_SRC))
DAEMON_OBJ += $(call adtls_objects,$(ADTLS_DAEMON_SRC))
ALL_OBJ := $(sort $(ALL_OBJ))

ADTLS_CFLAGS = -I$(ADTLS) -D_GNU_SOURCE= -std=gnu11 -Wall -Wextra -Wshadow $(ADTLS_WERROR)
$(call adtls_objects,$(ADTLS_SRC)): CFLAGS += $(ADTLS_CFLAGS)
$(foreach source,$(ADTLS_SRC),$(eval $(call adtls_objects,$(source)): $(ADTLS)/$(source) config.h))
$(call adtls_objects,$(filter unbound/%,$(ADTLS_SRC))): | util/configparser.h

# Unbound's own dependency lists do not know our headers.
COMPILE += -MMD -MP -MT $@ -MF $(@:.lo=.d)
-include $(wildcard *.d)

adtls-monitor.so: $(wildcard $(addprefix $(ADTLS)/,monitor/*.[ch] include/*.h base/*.h))
	$(CC) $(CPPFLAGS) $(CFLAGS) $(ADTLS_CFLAGS) -fPIC -fvisibility=hidden -shared \
		-Wl,-z,relro,-z,now $(filter-out -pie,$(LDFLAGS)) -o $@ $(filter %.c,$^)

unbound$(EXEEXT): | adtls-monitor.so
unbound$(EXEEXT): LIBS += -ldl

# The daemon looks for the monitor in ../lib/unbound-adtls from where it lies.
install-all: install-adtls
install-adtls: adtls-monitor.so
	$(INSTALL) -m 755 -d $(DESTDIR)$(sbindir)/../lib/unbound-adtls
	$(INSTALL) -c -m 644 $< $(DESTDIR)$(sbindir)/../lib/unbound-adtls/
