"""Runs the real programs for the tests: the CLI, and servers on loopback."""

import base64
import json
import operator
import os
import re
import resource
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("SIGMILL_BIN", ROOT / "build" / "bin"))
LIB = BIN.parent / "lib"
TOOLS = ROOT / "build" / "tools"
PORTS = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
API = ["--api", "127.0.0.1:0"]
NO_PROXY = [("grpc.enable_http_proxy", 0)]


def eventually(condition, seconds=240):
    """Returns the first true value. The default limit only keeps a broken test from hanging. Tests
    of how soon something happens are in tests/soak/test_promptness.py."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if value := condition():
            return value
        time.sleep(0.02)
    raise AssertionError(f"it did not come true in {seconds} s")


@contextmanager
def stopped(process):
    """A signal takes time to land, so this waits until it has."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def is_sanitized():
    return b"libasan" in (program := (BIN / "sigmill").read_bytes()) or b"libtsan" in program


def skip_if_sanitized():
    if is_sanitized():
        pytest.skip("a sanitizer takes memory of its own")


def refusal(call, request, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(request, **options)
    return caught.value.code(), caught.value.details()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def http_get(url, token=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with direct.open(urllib.request.Request(url, headers=headers), timeout=60) as reply:
        return reply.read().decode()


def replace(path, contents):
    """Changes a file at one stroke, as a careful operator does."""
    draft = path.with_name(path.name + ".new")
    draft.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    draft.replace(path)


@contextmanager
def full_disk(server, file):
    """Meanwhile no file of the server's can grow far past this one's size."""
    pid, any_size = server.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (file.stat().st_size + 100, any_size))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (any_size, any_size))


def order(path, word):
    """Has a sigmill-simt carry out one of tests/simt/orders.cc's words."""
    replace(path, word)
    eventually(lambda: not path.exists())


def run(*command, status=0, **options):
    """Of any program. Its output comes as text."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, check=False, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def recipes(page, language):
    """The blocks of a page of the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def write_keys(folder, stems):
    """Many ML-DSA-44 keys, more quickly than the command makes them. A stem is NAME.vN."""
    folder.mkdir(exist_ok=True)
    before_seed = bytes.fromhex("3034020100300b060960864801650304031104228020")  # PKCS#8
    for stem in stems:
        der = base64.b64encode(before_seed + os.urandom(32)).decode()
        pem = f"-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n"
        (folder / f"{stem}.pem").write_text(pem)


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


class Cli:
    def run(self, *arguments, stdin=b"", status=0, program="sigmill", **options):
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(
            [BIN / program, *map(str, arguments)],
            input=stdin,
            stderr=subprocess.PIPE,
            timeout=600,
            check=False,
            **options,
        )
        done.stderr = done.stderr.decode(errors="replace")
        assert done.returncode == status, done.stderr
        return done

    def records(self, *arguments, **options):
        return [json.loads(line) for line in self.run(*arguments, **options).stdout.splitlines()]

    def refuses(self, *arguments, **options):
        """What it says when it exits with 2."""
        return self.run(*arguments, status=2, **options).stderr


class Server:
    monitoring_token = None

    def __init__(self, api, log, command, environment):
        self.api, self.log, self.channels, self.killed = api, log, [], False
        with log.open("w") as errors, log.with_suffix(".out").open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, command)), stderr=errors, stdout=output, env=os.environ | environment
            )

        def started():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"serving gRPC on (\S+) and HTTP on (\S+)\n", log.read_text())

        self.address, self.http = eventually(started).groups()
        api_port = re.search(r"the HTTP API on (\S+)\n", log.read_text())
        self.api_address = api_port and api_port[1]
        self.stub = self.connect()
        self.channel = self.channels[0]

    def connect(self, credentials=None, options=()):
        """A stub on a connection of its own."""
        options = [*NO_PROXY, ("grpc.use_local_subchannel_pool", 1), *options]
        if credentials is None:
            self.channels.append(grpc.insecure_channel(self.address, options))
        else:
            self.channels.append(grpc.secure_channel(self.address, credentials, options))
        return self.api.SignerStub(self.channels[-1])

    def get(self, path):
        return http_get(f"http://{self.http}{path}", self.monitoring_token)

    def ready(self):
        try:
            return self.get("/readyz") == "ready\n"
        except urllib.error.URLError:
            return False

    def mib(self, kind="VmHWM"):
        """Its peak of memory, or with VmRSS what it has now."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{kind}:")[1].split()[0]) / 1024

    def cpu_seconds(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        series = re.findall(rf"^sigmill_{name}(\{{.*\}})? (\S+)$", self.get("/metrics"), re.M)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for have, value in series if all(w in have for w in wanted))

    def signatures(self):
        """How many signatures each back end has made."""
        made = {}
        pattern = r'sigmill_signatures_total\{.*backend="(\w+)".*\} (\S+)'
        for backend, count in re.findall(pattern, self.get("/metrics")):
            made[backend] = made.get(backend, 0) + int(float(count))
        return made

    def reload(self):
        """Sends SIGHUP, and waits until each part has been tried."""

        def counts():
            return [self.metric("reloads_total", part=part) for part in parts]

        parts = set(re.findall(r'reloads_total\{.*part="(\w+)"', self.get("/metrics")))
        for _ in range(2):  # the first to be counted may have begun before the signal
            before = counts()
            self.process.send_signal(signal.SIGHUP)
            eventually(lambda before=before: all(map(operator.gt, counts(), before)))

    def frozen(self):
        return stopped(self.process)

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)
        eventually(lambda: "info stopping" in self.log.read_text())

    def stop(self):
        for channel in self.channels:
            channel.close()
        if self.killed:
            return
        if "info stopping" not in self.log.read_text():
            self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(240) == 0, self.log.read_text()
        finally:
            self.process.kill()

    def kill(self):
        self.killed = True
        self.process.kill()
        self.process.wait()
