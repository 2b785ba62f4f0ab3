"""What a signature costs on its way to the caller, beside a release. Run it as server.py."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from json import loads
from pathlib import Path

from programs import BIN, SERVE, Server, Table, secure, serving, shared_locks, turns, words

LINES = 300_000
LARGE = ("--batch", 1024, "--concurrency", 4, "--seconds", 0.7)
SINGLE = ("--calls", "single", "--concurrency", 64, "--seconds", 0.7)


def cpu_seconds(*command: object) -> tuple[float, bytes]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(words(*command), stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def server_us(server: Server, *flags: object) -> Callable[[], float]:
    return lambda: float(server.bench(*flags)["cpu_us"])


def client_us(programs: Path, server: Server, calls: str) -> float:
    seconds, report = cpu_seconds(
        programs / "sigmill", "bench", "--json", *server.flags, "--calls", calls, *LARGE
    )
    return 1e6 * seconds / int(loads(report)["signatures"])


def command_us(programs: Path, server: Server, work: Path) -> float:
    flags = (*server.flags, "--lines", work / "lines", "--out", "/dev/null")
    return 1e6 * cpu_seconds(programs / "sigmill", "sign", *flags)[0] / LINES


def main() -> None:
    name, released = sys.argv[1], Path(sys.argv[2])
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["SIGMILL_TOKEN"] = secure(work)
        (work / "lines").write_text("".join(f"{n:032}\n" for n in range(LINES)))

        def null(programs: Path, *config: Path) -> Server:
            return stack.enter_context(serving(programs / "sigmill-null", work / "keys", *config))

        def real(programs: Path) -> Server:
            return stack.enter_context(
                serving(programs / "sigmill", *SERVE, "--keys", work / "keys")
            )

        table = Table("Today", f"Release `{name}`", "Ratio")

        def row(label: str, today: Callable[[], float], then: Callable[[], float]) -> None:
            new, old = turns(today, then)
            table.row(label, f"{new:.2f}", f"{old:.2f}", f"{new / old:.2f}")

        new, old = null(BIN), null(released)
        packed, stream = ("--calls", "packed", *LARGE), ("--calls", "stream", *LARGE)
        row(
            "The server, packed; the release in a stream",
            server_us(new, *packed),
            server_us(old, *stream),
        )
        row("The server, in a stream", server_us(new, *stream), server_us(old, *stream))
        streamed = partial(client_us, released, old, "stream")
        row(
            "The load generator, packed; the release's in a stream",
            partial(client_us, BIN, new, "packed"),
            streamed,
        )
        row(
            "The C++ client's `SignAll`; the same", partial(client_us, BIN, new, "client"), streamed
        )
        row(
            "`sign --lines --server`, in the command",
            partial(command_us, BIN, new, work),
            partial(command_us, released, old, work),
        )
        row(
            "The server, signing 64 single calls in flight",
            server_us(real(BIN), *SINGLE),
            server_us(real(released), *SINGLE),
        )
        tls, audit = turns(
            server_us(null(BIN, work / "tls.toml"), "--tls-ca", work / "tls.crt", *packed),
            server_us(null(BIN, work / "sigmill.toml"), *packed),
        )
        table.row("The server, packed, over TLS", f"{tls:.2f}", "", "")
        table.row("The server, packed, with a token and the audit log", f"{audit:.2f}", "", "")
        flooded = real(BIN)
        capacity = flooded.bench(*packed)["signatures_per_second"]
        flood = ("--connections", 8, "--rate", 10 * capacity, "--seconds", 5)
        flooded.bench("--calls", "packed", "--batch", 1024, *flood)
        table.row(
            "Peak MiB, packed, at ten times the capacity", f"{flooded.peak_mib():.0f}", "", ""
        )
        for kind, today, then in (
            ("packed or in a stream", packed, stream),
            ("single calls", SINGLE, SINGLE),
        ):
            holds = (shared_locks(*each, work).holds for each in ((BIN, today), (released, then)))
            table.row(
                f"Holds of shared locks for a signature, {kind}", *(f"{n:.2f}" for n in holds), ""
            )


if __name__ == "__main__":
    main()
