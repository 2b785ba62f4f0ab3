"""Runs the programs of the service's and the CLI's benchmarks, and reads what they cost."""

import base64
import json
import os
import re
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

BIN = Path(__file__).resolve().parents[2] / "build" / "bin"
SIGMILL = BIN / "sigmill"
SERVE = ("serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
Report = dict[str, Any]


def words(*command: object) -> list[str]:
    return [str(word) for word in command]


def start_bench(*flags: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen(words(SIGMILL, "bench", "--json", *flags), stdout=subprocess.PIPE)


def report_of(process: subprocess.Popen[bytes]) -> Report:
    report: Report = json.loads(process.communicate()[0])
    if process.returncode != 0:
        sys.exit(f"calls failed: {report}")
    return report


def bench(*flags: object) -> Report:
    return report_of(start_bench(*flags))


@dataclass
class Cost:
    seconds: float
    peak_mib: float


def run(*command: object) -> Cost:
    """The peak is time(1)'s, since a child of this process would start with this one's."""
    start = time.perf_counter()
    done = subprocess.run(
        words("/usr/bin/time", "--format=%M", *command),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    return Cost(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024)


@dataclass
class Server:
    pid: int
    address: str
    http: str
    api: str

    @property
    def flags(self) -> list[str]:
        return ["--server", self.address, "--key", "k"]

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def bench(self, *flags: object) -> Report:
        """With the server's microseconds of CPU for each signature."""
        before = self.cpu_seconds()
        report = bench(*self.flags, *flags)
        return report | {"cpu_us": 1e6 * (self.cpu_seconds() - before) / report["signatures"]}


@contextmanager
def serving(*command: object) -> Iterator[Server]:
    with subprocess.Popen(words(*command), stderr=subprocess.PIPE, text=True) as process:
        try:
            api = ""
            for line in process.stderr or ():
                api = line.partition("the HTTP API on ")[2].strip() or api
                if found := re.search(r"serving gRPC on (\S+) and .* (\S+)$", line):
                    yield Server(process.pid, found[1], found[2], api)
                    return
            sys.exit(f"{command[0]} did not start")
        finally:
            process.kill()


def secure(work: Path) -> str:
    """Makes the key k, sigmill.toml with a caller and a log, and tls.toml. Gives the token."""
    run(SIGMILL, "key", "create", "k", "--keys", work / "keys")
    token = subprocess.check_output(
        [SIGMILL, "token", work / "token"], stderr=subprocess.DEVNULL, text=True
    )
    config = f'[audit]\nfile = "audit"\n[caller.bench]\n{token}sign = ["k"]\n'
    (work / "sigmill.toml").write_text(config)
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-noenc", "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", work / "tls.key", "-out", work / "tls.crt"),
    )
    # The first release cannot start without an authority for clients.
    tls = '[tls]\ncertificate = "tls.crt"\nprivate_key = "tls.key"\nclient_ca = "tls.crt"\n'
    (work / "tls.toml").write_text(tls)
    return (work / "token").read_text()


@dataclass
class Locks:
    nanoseconds: float
    holds: float


def shared_locks(programs: Path, flags: tuple[object, ...], work: Path) -> Locks:
    """For a signature over the free back end, of the mutexes that pass between threads."""
    sums = work / "locks"
    sums.write_bytes(b"")
    meter = ("env", f"LD_PRELOAD={BIN / 'libsigmill-lock-times.so'}", f"LOCK_TIMES={sums}")
    with serving(*meter, programs / "sigmill-null", work / "keys") as server:
        signatures = server.bench(*flags)["signatures"]
    shared = [
        (nanoseconds, holds)
        for _, _, handovers, _, nanoseconds, holds in struct.iter_unpack("6q", sums.read_bytes())
        if handovers > 20
    ]
    return Locks(*(sum(column) / signatures for column in zip(*shared, strict=True)))


def turns(*rivals: Callable[[], float]) -> list[float]:
    """The mean of each."""
    rounds = [[rival() for rival in rivals] for _ in range(6)]
    return [mean(own) for own in zip(*rounds, strict=True)]


def write_keys(folder: Path, count: int) -> None:
    seed_form = "3034020100300b060960864801650304031204228020"  # ML-DSA-65 in PKCS#8, to its seed
    folder.mkdir()
    for number in range(count):
        text = base64.b64encode(bytes.fromhex(seed_form) + os.urandom(32)).decode()
        pem = f"-----BEGIN PRIVATE KEY-----\n{text}\n-----END PRIVATE KEY-----\n"
        (folder / f"k{number}.v1.pem").write_text(pem)


class Table:
    """Prints Markdown."""

    def __init__(self, *columns: str) -> None:
        self.row("Measure", *columns)
        print("|---|" + "--:|" * len(columns))

    def row(self, *cells: str) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)
