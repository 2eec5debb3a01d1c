# Packages, the single patch, other toolchains, and what their tests need.
.PHONY: deb dist dist-build try-series clang test-clang packaging-tools test-systemd

PACKAGING_TOOLS := $(addprefix build/bench/packages/,haproxy prometheus redis-server systemd)
SYSTEMD_TOOLS := $(addprefix build/bench/packages/,mmdebstrap systemd systemd-container)
RELEASED_DEB := build/systemd/79b461b.deb

deb: $(OUR_DAEMON) stat | packages-deb ## build a Debian package in build/deb
	@packaging/make-deb.sh $(OUR_BUILD)

dist: $(TARBALL) | packages-build ## write one patch for the plain Unbound tarball to build/dist
	@packaging/make-dist.sh $<

dist-build: dist ## build the plain tarball with that patch, as a packager would
	@packaging/build-dist.sh $(TARBALL)

try-series: ## patch, build and test another Unbound: make try-series ON=unbound-X.tar.gz
	@packaging/try-series.sh "$$ON"
	@$(MAKE) $(DAEMON_TEST_TOOLS)
	@CC='$(CC)' packaging/try-build.sh "$$ON" $(PYTEST_SIDE_BY_SIDE) $(CORE_TESTS) $(PYTEST_FLAGS)

clang: build/src/adtls.unpacked $(NGTCP2)-openssl35/installed | packages-clang ## build with clang, on OpenSSL 3.5 and with DoQ
	@CC=clang CFLAGS='$(CFLAGS) $(HARDENING)' scripts/build-on-openssl35.sh clang adtls
	@$(MAKE) CC=clang build/clang/bin/adtls-stat

test-clang: clang all stock stat-asan packaging-tools | packages-test ## test that build
	@ADTLS_BUILD=clang $(PYTEST_SIDE_BY_SIDE) $(wildcard tests/daemon tests/topdomains) tests/fleet $(PYTEST_FLAGS)

test-systemd: deb venv loadgen $(RELEASED_DEB) $(SYSTEMD_TOOLS) | packages-run ## follow the deployment guide on a real systemd, as root
	@tests/systemd/make-root.sh build/deb/*.deb $(RELEASED_DEB)
	@unshare --net $(PYTEST) tests/systemd/guide.py $(PYTEST_FLAGS)

build/systemd/%.deb: | $(TARBALL) packages-deb packages-packaging
	@tests/systemd/build-release.sh $* $(TARBALL)

packaging-tools: $(PACKAGING_TOOLS) | packages-packaging

$(sort $(PACKAGING_TOOLS) $(SYSTEMD_TOOLS)): | venv
	@echo "Unpacking Debian's $(@F) under $(@D)"
	@$(VENV)/python packaging/unpack-tools.py $(@F)

python-test-programs: stat-asan packaging-tools deb dist-build
