import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from harness.ports import FIRST_PORT, LAST_PORT, free_ports

ROOT = Path(__file__).resolve().parents[2]
# The build under test: adtls, or another flavour such as asan.
FLAVOUR = os.environ.get("ADTLS_BUILD", "adtls")
ON_AWS_LC = FLAVOUR.startswith("aws-lc")
SANITIZED = FLAVOUR.endswith(("asan", "tsan"))
# The unpatched build of the same Unbound.
STOCK = os.environ.get("ADTLS_STOCK_BUILD", "stock")
LOCAL_NAME = "here.example."
LOCAL_ADDRESS = "192.0.2.1"
# A machine's own OpenSSL configuration must not decide a test.
ENVIRONMENT = {**os.environ, "OPENSSL_CONF": os.devnull}


def _has_doq(flavour):
    settings = ROOT / "build/obj" / flavour / "config.h"
    return settings.exists() and "#define HAVE_NGTCP2 1" in settings.read_text()


# The build for the tests of DoQ.
DOQ_FLAVOUR = FLAVOUR if _has_doq(FLAVOUR) else "aws-lc"


def wait_for(condition, what, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain for {what}"
        time.sleep(0.02)
    return result


def run(*command, environment=ENVIRONMENT, **settings):
    """Standard error is joined to the output."""
    return subprocess.run(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=environment,
        timeout=60,
        **settings,
    )


def _programs_of(flavour):
    """`make test-one` leaves stock Unbound unbuilt until a test compares with it."""
    build = STOCK if flavour == "stock" else flavour
    programs = ROOT / "build" / build / "sbin"
    if build == "stock" and not (programs / "unbound").exists():
        subprocess.run(["make", "-C", ROOT, "stock"], check=True)
    return programs


class Resolver:
    """An Unbound on loopback that forwards everything to the test's upstream. Options may name
    {directory}, {port}, {tls_port} and {https_port}; `clauses` follow the server clause.
    With `doq` it also serves that on {quic_port}, and is by default of a build that can."""

    def __init__(self, pair, upstream_port, options, *, flavour=None, clauses="", **settings):
        self.doq = settings.pop("doq", False)
        flavour = flavour or (DOQ_FLAVOUR if self.doq else FLAVOUR)
        self.programs = _programs_of(flavour)
        # Short enough for a socket's path, and open to a daemon that drops its privileges.
        self.directory = Path(tempfile.mkdtemp(prefix="adtls-"))
        self.directory.chmod(0o755)
        self.port, self.tls_port, self.https_port, self.quic_port = free_ports(4)
        self.config = self.directory / "unbound.conf"
        self.control_socket = self.directory / "control"
        self.upstream_port = upstream_port
        self.clauses = clauses
        self.enable = [] if flavour in ("stock", "stock-doq") else ["adtls-enable: yes"]
        self.doh = settings.pop("doh", True)
        self.environment = {**ENVIRONMENT, **settings.pop("environment", {})}
        self.prefix = settings.pop("prefix", [])
        assert not settings, settings
        self.process = None
        self.install(pair, "first")
        self.configure(*options)

    def install(self, pair, name):
        for source in (pair.key, pair.pem):
            shutil.copyfile(source, self.directory / f"{name}{source.suffix}")

    def configure(self, *options):
        lines = [
            "interface: 127.0.0.1@{port}",
            "interface: 127.0.0.1@{tls_port}",
            *(["interface: 127.0.0.1@{https_port}"] if self.doh else []),
            *(["interface: 127.0.0.1@{quic_port}", "quic-port: {quic_port}"] if self.doq else []),
            "tls-port: {tls_port}",
            "https-port: {https_port}",
            'tls-service-key: "{directory}/first.key"',
            'tls-service-pem: "{directory}/first.pem"',
            'directory: "{directory}"',
            'pidfile: "{directory}/pid"',
            'username: ""',
            'chroot: ""',
            "use-syslog: no",
            "do-daemonize: no",
            "so-sndbuf: 0",
            'module-config: "iterator"',
            "do-not-query-localhost: no",
            # Else it asks from a port that another test is about to listen on.
            f"outgoing-port-avoid: {FIRST_PORT}-{LAST_PORT}",
            "incoming-num-tcp: 100",
            "extended-statistics: yes",
            f'local-data: "{LOCAL_NAME} 300 A {LOCAL_ADDRESS}"',
            *self.enable,
            *options,
        ]
        text = "server:\n" + "".join(f"    {line}\n" for line in lines)
        text += (
            "remote-control:\n    control-enable: yes\n"
            '    control-interface: "{control_socket}"\n'
            'forward-zone:\n    name: "."\n    forward-addr: 127.0.0.1@{upstream_port}\n'
        )
        self.config.write_text((text + self.clauses).format_map(vars(self)))

    def line_of(self, option):
        lines = [line.strip() for line in self.config.read_text().splitlines()]
        return len(lines) - lines[::-1].index(option.format_map(vars(self)))

    def checkconf(self, *arguments):
        return run(self.programs / "unbound-checkconf", *arguments, self.config)

    def launch(self):
        with (self.directory / "stderr").open("ab") as log:
            self.process = subprocess.Popen(
                [*self.prefix, self.programs / "unbound", "-c", self.config],
                stdout=log,
                stderr=log,
                env=self.environment,
            )

    def start(self):
        self.launch()
        wait_for(self.is_up, "the resolver to start", 60)
        return self

    def is_up(self):
        assert self.process.poll() in (None, 0), self.log
        with contextlib.suppress(OSError):
            return "is running" in self.command("status")

    @property
    def pid(self):
        return int((self.directory / "pid").read_text())

    @property
    def log(self):
        files = [self.directory / name for name in ("stderr", "log")]
        return "".join(file.read_text(errors="replace") for file in files if file.exists())

    def command(self, line):
        """Speaks to the control socket directly, which is quicker than control()."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(str(self.control_socket))
            connection.sendall(f"UBCT1 {line}\n".encode())
            return b"".join(iter(lambda: connection.recv(65536), b"")).decode()

    def control(self, *words):
        return run(self.programs / "unbound-control", "-c", self.config, *words)

    def status(self):
        return dict(line.split(": ", 1) for line in self.command("adtls_status").splitlines())

    def stats(self):
        pairs = (line.split("=") for line in self.command("stats_noreset").splitlines())
        return {name: float(value) for name, value in pairs}

    def count(self, name):
        return self.stats()[f"adtls.{name}"]

    def wait_for_count(self, name, least):
        wait_for(lambda: self.count(name) >= least, f"adtls.{name} to reach {least}")

    def wait_for_level(self, level, seconds=20):
        wait_for(lambda: self.status()["level"] == level, f"level {level}", seconds)

    def set_level(self, level):
        assert self.command(f"adtls_level {level}") == "ok\n"

    def reload(self, how):
        starts = self.log.count("start of service")
        assert self.command(how).endswith("ok\n"), self.log
        # Stock says ok first.
        if how == "reload":
            wait_for(lambda: self.log.count("start of service") > starts, "the reload")

    def fail_to_reload(self, *words):
        """Returns what unbound-control said."""
        result = self.control(*" ".join(words).split())
        assert result.returncode == 1, result.stdout
        return result.stdout

    @contextlib.contextmanager
    def stopped(self):
        """All that clients send meanwhile reaches the daemon at once."""
        self.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: _state_of(self.process.pid) == "T", "the daemon to stop")
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        """Returns what was wrong with the way that the daemon ended, if anything."""
        if not self.process:
            return None
        process, self.process = self.process, None
        if process.poll() == 0 and (self.directory / "pid").exists():
            daemon = self.pid
            os.kill(daemon, signal.SIGTERM)
            wait_for(lambda: _state_of(daemon) == "Z", "the daemon to exit")
        process.terminate()
        try:
            status = process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            status = process.wait()
        if status or "Sanitizer" in self.log or "runtime error" in self.log:
            return f"the daemon ended with status {status}:\n{self.log[-6000:]}"
        return None

    def close(self):
        problem = self.stop()
        shutil.rmtree(self.directory)
        return problem


def _state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"
