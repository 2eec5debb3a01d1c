# The bench's entry points. BENCH_FLAGS goes to `adtls-bench run`, as in BENCH_FLAGS='--rounds 1'.
.PHONY: demo bench peers bench-tools calibrate

demo: $(OUR_DAEMON) stat venv loadgen bench-tools packages-run stock ## take ours and stock through a surge and back, and draw it in one picture
	@$(VENV)/adtls-bench run demo $(if $(filter aws-lc,$(TLS)),--servers ours-aws-lc --servers stock) $(BENCH_FLAGS)

bench: all stock peers ## compare ours with stock Unbound, BIND, dnsdist and Knot Resolver
	@$(VENV)/adtls-bench run standard $(BENCH_FLAGS)

# Only a machine that can reach Debian's trixie and sid gets the newer ones.
peers: venv ## unpack BIND, dnsdist, Knot Resolver, PowerDNS and strongSwan under build/
	@$(VENV)/adtls-bench fetch bind9 dnsdist knot-resolver pdns-backend-sqlite3 pdns-recursor
	@for package in bind920 dnsdist2 knot6 strongswan; do \
		$(VENV)/adtls-bench fetch $$package || echo "notice: going on without $$package" >&2; done

bench-tools: build/bench/packages/nsd ## unpack NSD, which serves the lab's zones, under build/

build/bench/packages/nsd: | venv
	@$(VENV)/adtls-bench fetch nsd

calibrate: all stock ## count the false alarms and the catches of `adtls-bench compare`
	@CC='$(CC)' bench/calibration/calibrate.sh build/stock/sbin/unbound
