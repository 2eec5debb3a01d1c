# Entry points. `make help` lists them.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

PREFIX ?= /opt/unbound-adtls
PYTHON ?= python3
CFLAGS ?= -O2 -g
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
OUR_CFLAGS := $(CFLAGS) $(HARDENING) -std=c11 -D_GNU_SOURCE -fPIE -Wall -Wextra -Wshadow -Wformat=2 -Werror
OUR_LDFLAGS := $(LDFLAGS) -pie -Wl,-z,relro,-z,now
TARBALL := build/download/unbound.tar.gz
VENV := build/venv/bin
AWS_LC := build/libaws-lc
# libssl is C++. Ed448 and GOST are absent, and Unbound's configure does not find that out.
AWS_LC_FLAGS := --with-ssl=$(CURDIR)/$(AWS_LC) --disable-ed448 --disable-gost LIBS=-lstdc++
NGTCP2 := build/libngtcp2
NGTCP2_ARCHIVE := build/download/ngtcp2.tar.xz
# On OpenSSL, DoQ needs the system's ngtcp2 with the helper for 3.5 and later.
SYSTEM_HAS_DOQ = $(shell pkg-config --exists 'openssl >= 3.5' libngtcp2_crypto_ossl 2>/dev/null && echo yes)
SYSTEM_FLAGS = $(if $(SYSTEM_HAS_DOQ),--with-libngtcp2=$(shell pkg-config --variable=prefix libngtcp2))
ON_SYSTEM_OPENSSL = CONFIGURE_FLAGS='$(strip $(SYSTEM_FLAGS) $(CONFIGURE_FLAGS))'
on_aws_lc = CONFIGURE_FLAGS='$(AWS_LC_FLAGS) --with-libngtcp2=$(CURDIR)/$(1) $(CONFIGURE_FLAGS)'

# The library under the daemon of `demo`, `run`, `install` and `deb`.
TLS ?= openssl
ifeq ($(TLS),openssl)
OUR_DAEMON := daemon
OUR_BUILD := adtls
else ifeq ($(TLS),aws-lc)
OUR_DAEMON := aws-lc
OUR_BUILD := aws-lc
else
$(error TLS is openssl or aws-lc, not '$(TLS)')
endif

.PHONY: all daemon aws-lc aws-lc-daemon aws-lc-asan stock stock-doq asan venv run install refresh-patches clean help

all: daemon stat venv loadgen bench-tools packages-run ## build the patched Unbound, its tools and the bench

daemon: build/src/adtls.unpacked ## build the patched Unbound alone
	@CC='$(CC)' CFLAGS='$(CFLAGS) $(HARDENING)' $(ON_SYSTEM_OPENSSL) scripts/build-unbound.sh adtls adtls

aws-lc: aws-lc-daemon loadgen-aws-lc ## build the patched Unbound and the load generator on AWS-LC, with DoQ

aws-lc-daemon: build/src/adtls.unpacked $(NGTCP2)/installed
	@CC='$(CC)' CFLAGS='$(CFLAGS) $(HARDENING)' $(call on_aws_lc,$(NGTCP2)) scripts/build-unbound.sh aws-lc adtls

stock: build/src/stock.unpacked ## build the same Unbound, unpatched
	@CC='$(CC)' CFLAGS='$(CFLAGS) $(HARDENING)' $(ON_SYSTEM_OPENSSL) scripts/build-unbound.sh stock stock

stock-doq: build/src/stock.unpacked $(NGTCP2)-openssl35/installed ## build it unpatched with DoQ, on OpenSSL 3.5
	@CC='$(CC)' CFLAGS='$(CFLAGS) $(HARDENING)' scripts/build-on-openssl35.sh stock-doq stock

asan: build/src/adtls.unpacked ## build the patched Unbound with ASan and UBSan
	@CC='$(CC)' CFLAGS='$(SANITIZE)' $(ON_SYSTEM_OPENSSL) scripts/build-unbound.sh asan adtls

aws-lc-asan: build/src/adtls.unpacked $(NGTCP2)-asan/installed ## the same on AWS-LC, with DoQ
	@CC='$(CC)' CFLAGS='$(SANITIZE)' $(call on_aws_lc,$(NGTCP2)-asan) scripts/build-unbound.sh aws-lc-asan adtls

run: $(OUR_DAEMON) packages-run ## run a resolver on loopback, with a generated certificate
	@scripts/run-local.sh $(OUR_BUILD)

install: $(OUR_DAEMON) stat ## install under PREFIX (/opt/unbound-adtls), inside DESTDIR if set
	@scripts/install.sh '$(DESTDIR)$(PREFIX)' $(OUR_BUILD)

refresh-patches: | packages-build ## write edits in build/src/adtls back to patches/
	@test -d build/src/adtls || $(MAKE) build/src/adtls.unpacked
	@scripts/refresh-patches.sh

clean: ## remove all that was built or downloaded
	rm -rf build

help: ## list the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | expand -t 18

packages-%:
	@scripts/install-packages.sh $*

$(TARBALL): | packages-build
	@scripts/fetch-unbound.sh $@

# A new pin is fetched and built at the next make.
build/download/aws-lc.tar.gz: scripts/fetch-aws-lc.sh | packages-build
	@scripts/fetch-aws-lc.sh $@

$(AWS_LC)/installed: build/download/aws-lc.tar.gz scripts/build-aws-lc.sh | packages-aws-lc
	@scripts/build-aws-lc.sh $< $(AWS_LC) && touch $@

$(NGTCP2_ARCHIVE): scripts/fetch-ngtcp2.sh | packages-build
	@scripts/fetch-ngtcp2.sh $@

# Unbound's makefile does not know of the libraries, so what was linked with earlier ones goes.
NGTCP2_SOURCES := $(NGTCP2_ARCHIVE) scripts/build-ngtcp2.sh

$(NGTCP2)/installed: $(NGTCP2_SOURCES) $(AWS_LC)/installed | packages-aws-lc
	@rm -rf build/obj/aws-lc
	@CC='$(CC)' CFLAGS='$(CFLAGS) $(HARDENING)' scripts/build-ngtcp2.sh $< $(@D) aws-lc && touch $@

$(NGTCP2)-asan/installed: $(NGTCP2_SOURCES) $(AWS_LC)/installed | packages-aws-lc
	@rm -rf build/obj/aws-lc-asan
	@CC='$(CC)' CFLAGS='$(SANITIZE)' scripts/build-ngtcp2.sh $< $(@D) aws-lc && touch $@

$(NGTCP2)-openssl35/installed: $(NGTCP2_SOURCES) | openssl35 packages-aws-lc
	@CC='$(CC)' CFLAGS='$(CFLAGS) $(HARDENING)' scripts/build-ngtcp2.sh $< $(@D) openssl35 && touch $@

build/src/stock.unpacked: $(TARBALL) | packages-build
	@scripts/unpack-unbound.sh $< build/src/stock && touch $@

build/src/adtls.unpacked: $(TARBALL) $(wildcard patches/*) | packages-build
	@scripts/unpack-unbound.sh $< build/src/adtls --patched && touch $@

venv: build/venv/installed

build/venv/installed: pyproject.toml | packages-build
	@PYTHON='$(PYTHON)' scripts/make-venv.sh && touch $@

-include plugin/stat/stat.mk packaging/packaging.mk bench/loadgen/loadgen.mk bench/bench.mk tests/tests.mk
-include tests/survive.mk tests/aws-lc.mk
