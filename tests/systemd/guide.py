"""The guides' own commands, on a real systemd. `make test-systemd` runs this, in a network
namespace that has loopback alone."""

import re
import shutil
import socket
import ssl
import types

import dns.message
import dns.query
import dns.rcode
import pytest
from cryptography import x509
from machine import SHARED, Machine, blocks, table_commands

from harness.clients import SUITE_AT, Stream, query, s_client
from harness.crowd import nobody_fails
from harness.dnstap import Tap
from harness.resolver import LOCAL_ADDRESS, LOCAL_NAME, ROOT, run, wait_for
from harness.upstream import ADDRESS

pytestmark = pytest.mark.timeout(300)

OWN = "/etc/unbound-adtls/unbound.conf.d"
PRESETS = "/usr/share/unbound-adtls/unbound.conf.d"
PORTS = types.SimpleNamespace(port=53, tls_port=853, https_port=443)
# The lab has no root, so nothing can be validated.
FORWARD = """
server:
    do-not-query-localhost: no
    domain-insecure: "example."
    local-data: "{name} A {address}"
forward-zone:
    name: "."
    forward-addr: 127.0.0.1@{port}
"""
SERVICE = """server:
    interface: 127.0.0.1
    interface: 127.0.0.1@853
    interface: 127.0.0.1@443
    num-threads: 2
    incoming-num-tcp: 100
"""
KEYS = '    tls-service-key: "{0}tls.key"\n    tls-service-pem: "{0}tls.pem"\n'
TICKETS = "".join(
    re.findall(r" +tls-session.*\n", (ROOT / "packaging/fleet/node.conf").read_text())
)


@pytest.fixture(scope="module", autouse=True)
def loopback_alone():
    assert socket.if_nameindex() == [(1, "lo")], "run this with `make test-systemd`"
    run("ip", "link", "set", "lo", "up", check=True)


@pytest.fixture
def machine(tmp_path, deb, certificates, upstream):
    """It has Debian's unbound, a certificate, and the checkout's build/deb."""
    tmp_path.chmod(0o755)
    (tmp_path / "build/deb").mkdir(parents=True)
    shutil.copy(deb, tmp_path / "build/deb")
    shutil.copy(ROOT / "build/systemd/79b461b.deb", tmp_path / "released.deb")
    with Machine(tmp_path) as booted:
        booted.forward = FORWARD.format(name=LOCAL_NAME, address=LOCAL_ADDRESS, port=upstream.port)
        booted.wait_for_boot()
        lineage(booted, certificates.fresh("p256"))
        yield booted


@pytest.fixture
def deb():
    return next((ROOT / "build/deb").glob("*.deb"))


@pytest.fixture
def serving(machine):
    install(machine)
    configure(machine, SERVICE + KEYS.format("/etc/unbound-adtls/"))
    machine.do("systemctl enable --now unbound-adtls")
    return machine


def lineage(machine, pair):
    shutil.copy(pair.key, machine.folder / "privkey.pem")
    shutil.copy(pair.pem, machine.folder / "fullchain.pem")
    return x509.load_pem_x509_certificate(pair.pem.read_bytes())


def install(machine):
    build, command = blocks("Install")[0].splitlines()
    assert build == "make deb"
    return machine.do(f"cd {SHARED}; {command}")


def hook():
    return f"RENEWED_LINEAGE={SHARED}\n{blocks('Renew the certificate')[0]}"


def configure(machine, text):
    machine.do("systemctl disable --now unbound\n" + hook().rpartition("unbound-adtls-control")[0])
    machine.write(f"{OWN}/main.conf", text + machine.forward)
    machine.do(f"ln -s {PRESETS}/adaptive.conf {OWN}/adtls.conf")


def ask(name=LOCAL_NAME, server="127.0.0.1"):
    return dns.query.udp(dns.message.make_query(name, "A"), server, 10).answer[0][0].address


def served():
    return x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", 853)).encode())


def answers_as_configured():
    with Stream(PORTS) as client:
        return client.works() and (ask(), ask("www.example.")) == (LOCAL_ADDRESS, ADDRESS)


def test_from_debians_unbound_to_adaptive_and_back(machine):
    # A main.conf, relative paths, a control port, a log file, and a key for root alone.
    machine.do(f"""cd /etc/unbound
        install -m 600 {SHARED}/privkey.pem tls.key; install -m 644 {SHARED}/fullchain.pem tls.pem
        install -d -o unbound /var/log/dns; rm unbound.conf.d/remote-control.conf
        unbound-control-setup""")
    extra = "    directory: /etc/unbound\n"
    extra += "    logfile: /var/log/dns/log\n    send-client-subnet: 192.0.2.99\n"
    extra += "remote-control:\n    control-enable: yes\n"
    machine.write("/etc/unbound/unbound.conf.d/main.conf", SERVICE + KEYS.format("") + extra)
    machine.write(
        "/etc/unbound/unbound.conf.d/my zones.conf", machine.forward.replace("\n", "\r\n")
    )
    machine.do("systemctl reset-failed; systemctl restart unbound")
    assert answers_as_configured()

    install(machine)
    assert machine.show("ActiveState") == "inactive" and machine.show("UnitFileState") == "disabled"
    (migrate,) = blocks("1. Move your configuration")
    refusal = machine.attempt(migrate)
    assert refusal.returncode == 1 and "cannot read /etc/unbound/tls.key" in refusal.stdout
    switch, look = blocks("2. Dry run")
    assert machine.attempt(switch).returncode == 1
    machine.do("cd /etc/unbound; chgrp unbound *.key *.pem; chmod g+r *.key *.pem")
    machine.do(migrate)
    assert machine.show("ActiveState", "unbound") == "active"

    machine.do(switch)
    assert answers_as_configured()
    assert "start of service (unbound 1.26" in machine.do("cat /var/log/dns/log")
    assert "subnetcache" in machine.do("unbound-control status")
    machine.do("unbound-adtls-control adtls_level fast")
    assert s_client(PORTS).suite == SUITE_AT["strong"]
    wait_for(lambda: "would have" in machine.attempt(look).stdout, "the dry run's figures")
    machine.do(look)

    machine.do(blocks("3. Enable")[0])
    wait_for(lambda: s_client(PORTS).suite == SUITE_AT["fast"], "the level to apply")

    strong, stock, debian, purge = table_commands("4. Go back")
    machine.do(strong)
    assert s_client(PORTS).suite == SUITE_AT["strong"]
    machine.do(stock)
    assert machine.do("unbound-adtls-control get_option adtls-enable") == "no\n"
    machine.do(debian)
    machine.do(purge, input="y\n")
    assert answers_as_configured()
    assert machine.do("find /usr /lib/ /run /etc/systemd/system/*.wants -name '*adtls*'") == ""


def test_a_renewal_and_a_reload_say_whether_they_were_applied(serving, certificates):
    with Stream(PORTS) as client:
        serving.write(f"{OWN}/pending.conf", "server:\n    num-threads: 3\n")
        assert serving.attempt("systemctl reload unbound-adtls").returncode != 0
        assert "num-threads" in serving.journal()

        renewed = lineage(serving, certificates.fresh("p256"))
        serving.do(hook())
        assert served() == renewed

        serving.do(f"rm {OWN}/pending.conf; systemctl reload unbound-adtls")
        shutil.copy(certificates.fresh("p256").pem, serving.folder / "fullchain.pem")
        failed = serving.attempt(hook())
        assert failed.returncode == 1 and "error" in failed.stdout
        assert serving.attempt("systemctl reload unbound-adtls").returncode != 0
        assert served() == renewed and client.works()


def test_a_start_fails_until_a_late_address_comes(serving):
    late = "192.0.2.53"
    serving.write(
        f"{OWN}/late.conf", f"server:\n interface: {late}\n access-control: {late} allow\n"
    )
    serving.write("/etc/default/adtls-stat", f'ADTLS_STAT_FLAGS="--agent {late}:9854"\n')
    assert serving.attempt("systemctl restart unbound-adtls").returncode != 0
    serving.attempt("systemctl start adtls-stat")
    # By default systemd gives up after five.
    for unit in ("unbound-adtls", "adtls-stat"):
        serving.wait_for_unit("NRestarts", lambda count: int(count) > 6, unit)
    run("ip", "address", "add", late, "dev", "lo", check=True)
    try:
        serving.wait_for_unit("ActiveState", lambda state: state == "active")
        assert ask(server=late) == LOCAL_ADDRESS
        agent = f"bash -c 'cat </dev/tcp/{late}/9854'"
        wait_for(lambda: "%" in serving.attempt(agent).stdout, "the agent")
    finally:
        run("ip", "address", "del", f"{late}/32", "dev", "lo", check=True)


def test_the_service_preset_a_log_file_and_dnstap_work(machine):
    install(machine)
    log = "/var/log/unbound-adtls/unbound.log"
    tap = "dnstap:\n dnstap-enable: yes\n dnstap-log-client-query-messages: yes\n"
    configure(machine, f'server:\n logfile: "{log}"\n{tap}')
    with Tap(f"/proc/{machine.init}/root/run/dnstap.sock") as collector:
        machine.do(f"chown unbound /run/dnstap.sock; cp {PRESETS}/service.conf {OWN}")
        machine.do("systemctl start unbound-adtls")
        collector.accept()
        with Stream(PORTS) as client:
            assert client.ask("tapped.example.").answer
            assert b"\x06tapped" in collector.read()
            assert client.ask("unsigned.org.").rcode() == dns.rcode.SERVFAIL
    assert "start of service" in machine.do(f"cat {log}")
    machine.do(f"mv {log} {log}.1; unbound-adtls-control log_reopen; test -f {log}")


def test_an_upgrade_from_the_release_keeps_its_configuration_working_and_can_be_undone(machine):
    released = f"apt install -y --allow-downgrades {SHARED}/released.deb"
    machine.do(released)
    # The release ignored the first of these, and its preset had no trust anchor.
    own = 'server:\n logfile: "/absent/log"\n'
    own += ' auto-trust-anchor-file: "/var/lib/unbound/root.key"\n interface: 127.0.0.1\n'
    configure(machine, own)
    machine.do(
        f"ln -s {PRESETS}/service.conf {OWN}; systemctl enable --now unbound-adtls adtls-stat"
    )
    wait_for(lambda: s_client(PORTS).answered, "the released daemon")
    assert "drain" not in machine.status()

    assert "not restarted" not in install(machine)
    assert answers_as_configured() and machine.status()["drain"] == "off"
    assert machine.show("ActiveState", "adtls-stat") == "active"
    machine.do("systemctl reload unbound-adtls")

    assert machine.do(f"adtls-handover {released}").endswith("ok\n")
    assert answers_as_configured() and "drain" not in machine.status()


def with_ticket_keys(machine):
    machine.do(blocks("Rotation", "fleet.md")[0])
    machine.write(f"{OWN}/tickets.conf", f"server:\n{TICKETS}")
    machine.do("systemctl restart unbound-adtls")


def test_no_query_fails_in_an_upgrade_and_the_cache_and_tickets_stay(serving, upstream, deb):
    with_ticket_keys(serving)
    # A control port, which two daemons cannot share.
    port = "remote-control:\n control-interface: 127.0.0.1\n control-use-cert: no\n"
    serving.write(f"{OWN}/port.conf", port)
    serving.do("systemctl restart unbound-adtls")
    serving.do(f"""cd {SHARED}; dpkg-deb -R build/deb/*.deb /root/next
        sed -i 's/^Version: .*/&+next/' /root/next/DEBIAN/control
        dpkg-deb -Znone -b /root/next build/deb/{deb.name}""")
    names = [f"n{number}.example." for number in range(2000)]
    assert {ask(name) for name in names} == {ADDRESS}
    upstream.asked.clear()
    ticket = serving.folder / "ticket"
    s_client(PORTS, "-sess_out", ticket)
    before = serving.show("MainPID")

    with nobody_fails(PORTS, names, serving.folder):
        said = serving.do(f"cd {SHARED}; {blocks('Upgrade')[0]}")

    assert said.endswith("ok\n") and "warning" not in said
    assert "+next" in serving.do("dpkg-query -W unbound-adtls")
    assert serving.show("MainPID") not in (before, "0")
    assert s_client(PORTS, "-sess_in", ticket).resumed
    assert {ask(name) for name in names} == {ADDRESS} and upstream.asked == set()
    assert serving.do("find /run -name '*stand-in*' -not -path '/run/systemd/propagate/*'") == ""


def test_a_handover_that_fails_leaves_a_daemon_serving(serving):
    def fails(command, complaint):
        done = serving.attempt(f"adtls-handover --seconds 1 {command}")
        assert done.returncode == 1 and complaint in done.stdout, done.stdout
        assert answers_as_configured()

    before = serving.show("MainPID")
    serving.write(f"{OWN}/bad.conf", "server:\n interface: 192.0.2.99\n")
    fails("", "systemctl start unbound-adtls-stand-in")
    assert serving.show("MainPID") == before
    serving.do(f"mv {OWN}/bad.conf /root")
    fails("false", "stand-in is serving")
    fails(f"mv /root/bad.conf {OWN}", "stand-in is serving")
    serving.do(f"rm {OWN}/bad.conf; adtls-handover")
    assert answers_as_configured() and serving.status()["drain"] == "off"
    assert serving.show("ActiveState", "unbound-adtls-stand-in") == "inactive"


def test_an_interrupted_handover_is_completed_by_the_next(serving):
    with Stream(PORTS, "tcp") as waiting:
        # Its drain lasts for as long as this is owed an answer.
        waiting.submit(query("never.example."))
        serving.do("""adtls-handover --seconds 60 >/dev/null &
            until unbound-adtls-control adtls_status | grep -q 'connections left'; do :; done
            kill $!; wait $! || true""")
        assert serving.show("ActiveState") == "active" and answers_as_configured()
    serving.do("adtls-handover --seconds 1")
    assert answers_as_configured() and serving.status()["drain"] == "off"
    assert serving.show("ActiveState", "unbound-adtls-stand-in") == "inactive"


def test_a_node_is_taken_out_as_the_fleet_guide_says(serving):
    with Stream(PORTS) as client:
        assert client.works()
        serving.do(blocks("Take a node out", "fleet.md")[0])
        assert client.answers_until_closed() == []
    serving.do("unbound-adtls-control adtls_drain off")
    assert answers_as_configured()


def test_the_timer_rotates_the_keys_of_every_node_that_it_can_reach(serving):
    with_ticket_keys(serving)
    _, nodes, start = blocks("Rotation", "fleet.md")
    # Behind ssh is this machine's daemon, with a directory of its own for the keys.
    serving.do("""systemctl stop ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
        cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys; cp -a /etc/unbound-adtls/tickets /srv/node
        echo "127.0.0.* $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >~/.ssh/known_hosts""")
    for unit in ("ssh", "unbound-adtls"):
        elsewhere = "[Service]\nBindPaths=/srv/node:/etc/unbound-adtls/tickets\n"
        serving.write(f"/etc/systemd/system/{unit}.service.d/node.conf", elsewhere)
    serving.write("/etc/ssh/sshd_config.d/node.conf", "ListenAddress 127.0.0.2\n")
    serving.do("systemctl daemon-reload; systemctl restart ssh unbound-adtls")
    ticket = serving.folder / "ticket"
    s_client(PORTS, "-sess_out", ticket)

    serving.write("/etc/default/adtls-ticket-keys", re.sub('".*"', '"127.0.0.2 localhost"', nodes))
    serving.do(start)
    assert serving.show("SubState", "adtls-ticket-keys.timer") == "waiting"
    assert s_client(PORTS, "-sess_in", ticket).resumed

    serving.write("/etc/default/adtls-ticket-keys", re.sub('".*"', '"127.0.0.3 127.0.0.2"', nodes))
    assert serving.attempt("systemctl start adtls-ticket-keys").returncode != 0
    wait_for(lambda: "old keys: 127.0.0.3\n" in serving.journal(), "the node to be named")
    serving.do("diff -r /etc/unbound-adtls/tickets /srv/node")
    assert not s_client(PORTS, "-sess_in", ticket).resumed
