"""adtls-migrate, from the package, on configurations of stock Unbound."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.clients import Stream
from harness.resolver import ENVIRONMENT, run, wait_for


class Move:
    """A stock resolver's folder, and the package's beside it."""

    def __init__(self, old, new, package):
        self.old, self.new, self.package = old, new, package
        self.own = new.directory / "unbound.conf.d"
        self.own.mkdir()
        self.copy, self.drop_in = self.own / "migrated.conf", new.directory / "drop-in"
        shipped = (package / "etc/unbound-adtls/unbound.conf").read_text()
        new.config.write_text(re.sub(r"/(etc|run)/unbound-adtls", str(new.directory), shipped))
        new.port, new.tls_port = old.port, old.tls_port

    def add(self, name, text):
        file = self.old.directory / name
        file.parent.mkdir(exist_ok=True, parents=True)
        with file.open("ab") as output:
            output.write(text.encode("latin-1"))
        return file

    def run(self, user="root"):
        folders = [self.package / "usr/sbin", self.old.programs, os.environ["PATH"]]
        environment = ENVIRONMENT | {"PATH": ":".join(map(str, folders))}
        flags = ["--config", self.new.config, "--drop-in", self.drop_in, "--user", user]
        return run("adtls-migrate", *flags, self.old.config, environment=environment)

    def succeeds(self):
        done = self.run()
        assert done.returncode == 0 and "\nok: " in done.stdout, done.stdout
        return done.stdout

    def fails(self, complaint, **settings):
        done = self.run(**settings)
        assert done.returncode == 1 and complaint in done.stdout, done.stdout
        assert "Traceback" not in done.stdout

    def start(self):
        self.new.start()
        return Stream(self.new)


@pytest.fixture
def move(new_resolver, packaged_resolver, unpacked_deb):
    return Move(new_resolver(flavour="stock"), packaged_resolver(), unpacked_deb)


def address(client, name):
    return client.ask(name).answer[0][0].address


def test_includes_odd_names_and_relative_paths_are_all_kept(move, tmp_path):
    move.add("unbound.conf", 'include-toplevel: "conf.d/*.{conf,cfg}"  # include: "not this"\n')
    move.add("conf.d/main.conf", "server: local-data: 'a.lab. A 192.0.2.10' # caf\xe9")
    move.add("conf.d/my zones.cfg", 'server:\r\n\tinclude: "more data"\r\n\tlogfile: own.log\r\n')
    move.add("more data", 'local-data: "b.lab. A 192.0.2.11"\r\naccess-control: fd00::/8 allow\r\n')
    move.add("conf.d/z.conf", 'auth-zone:\n name: c.lab\n zonefile:\n  "c zone"\n')
    move.add("c zone", "c.lab. 60 SOA a. b. 1 1 1 1 1\nc.lab. 60 A 192.0.2.12\n")
    blocklist = tmp_path / "blocklist"
    blocklist.write_text("")
    move.add("unbound.conf", f"server:\n include: {blocklist}\n")
    before = {file: file.read_bytes() for file in move.old.directory.rglob("*") if file.is_file()}

    assert f"still included: {blocklist}" in move.succeeds()
    assert before == {file: file.read_bytes() for file in before}
    blocklist.write_text('local-data: "d.lab. A 192.0.2.13"\n')
    for name in ("conf.d/main.conf", "more data", "unbound.conf"):
        (move.old.directory / name).unlink()
    with move.start() as client:
        found = [address(client, f"{name}.lab.") for name in "abcd"]
    assert found == [f"192.0.2.{number}" for number in range(10, 14)]
    assert "start of service" in (move.old.directory / "own.log").read_text()
    assert f'ReadWritePaths="-{move.old.directory}"' in move.drop_in.read_text()
    assert not move.old.control_socket.exists()


def test_paths_inside_a_chroot_lead_to_the_same_files(move):
    move.add("jail/zones/c", "c.lab. 60 SOA a. b. 1 1 1 1 1\nc.lab. 60 A 192.0.2.12\n")
    move.add("jail/zones/d", "d.lab. 60 SOA a. b. 1 1 1 1 1\nd.lab. 60 A 192.0.2.13\n")
    jail = move.old.directory / "jail"
    move.add("unbound.conf", f'server: chroot: "{jail}" directory: "{jail}/zones"\n')
    move.add("unbound.conf", "auth-zone: name: c.lab zonefile: /zones/c\n")
    move.add("unbound.conf", "auth-zone: name: d.lab zonefile: d\n")
    move.succeeds()
    with move.start() as client:
        assert [address(client, f"{name}.lab.") for name in "cd"] == ["192.0.2.12", "192.0.2.13"]


def test_a_control_port_keeps_its_certificates(move, certificates):
    for name in ("unbound_server", "unbound_control"):
        move.old.install(certificates.pair("p256"), name)
    text = move.old.config.read_text()
    port = f"127.0.0.2 control-port: {move.old.https_port}"
    move.old.config.write_text(text.replace(f'"{move.old.control_socket}"', port))
    move.succeeds()
    move.new.launch()
    wait_for(lambda: move.new.control("status").returncode == 0, "the control port")
    assert "control(ssl)" in move.new.control("status").stdout


def test_a_setting_that_is_overruled_or_gone_is_named_and_nothing_is_overwritten(move):
    (move.own / "zz.conf").write_text("server:\n incoming-num-tcp: 7\n")
    move.fails("incoming-num-tcp was 100, and is 7")
    (move.own / "zz.conf").unlink()
    move.succeeds()
    edited = move.copy.read_text().replace("forward-addr:", "# ")
    move.copy.write_text(edited)
    move.fails("`forward-addr: 127.0.0.1@")
    assert move.copy.read_text() == edited


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_key_that_only_root_can_read_is_named_and_may_be_moved(move):
    key = move.old.directory / "first.key"
    key.chmod(0o600)
    move.fails(f"the user nobody cannot read {key}", user="nobody")
    moved = shutil.copyfile(key, move.new.directory / "tls.key")
    move.copy.write_text(move.copy.read_text().replace(str(key), str(moved)))
    assert move.run(user="nobody").returncode == 0


def test_a_buffer_that_only_root_could_have_is_named(move):
    limit = int(Path("/proc/sys/net/core/rmem_max").read_text())
    move.add("unbound.conf", f"server: so-rcvbuf: {limit + 1}\n")
    move.fails(f"sysctl net.core.rmem_max={limit + 1}")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("include: unbound.conf\n", "includes itself"),
        ("include: absent.conf\n", "absent.conf"),
        ("server: no-such-option: 1\n", "unknown keyword"),
    ],
)
def test_a_broken_configuration_is_not_copied(move, text, complaint):
    move.add("unbound.conf", text)
    move.fails(complaint)
    assert not move.copy.exists()
