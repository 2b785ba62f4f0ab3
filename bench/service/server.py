"""The server beside a release of itself and beside its baselines, for ML-DSA-65.

The arguments are the release's name and its folder of programs. Today's `sigmill bench` drives all
servers. Rivals take turns, and each figure is a mean with its standard error.
"""

import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean, stdev

from programs import (
    BIN,
    SERVE,
    Server,
    Table,
    bench,
    report_of,
    run,
    secure,
    serving,
    shared_locks,
    start_bench,
    write_keys,
)

BRIEF = ("--seconds", 1)
ALONE = ("--calls", "single", "--concurrency", 1, *BRIEF)


class Build:
    """The servers of one build."""

    def __init__(self, programs: Path, work: Path, stack: ExitStack) -> None:
        self.programs = programs
        serve = (programs / "sigmill", *SERVE, "--keys", work / "keys")
        self.plain = stack.enter_context(serving(*serve))
        self.audited = stack.enter_context(serving(*serve, "--config", work / "sigmill.toml"))
        self.tls = stack.enter_context(serving(*serve, "--config", work / "tls.toml"))
        self.work = work
        self.null = stack.enter_context(serving(programs / "sigmill-null", work / "keys"))


class Contest:
    def __init__(self, today: Build, release: Build, release_name: str) -> None:
        self.builds = today, release
        self.table = Table("Today", f"Release `{release_name}`", "Baselines")

    def row(
        self,
        name: str,
        digits: int,
        measure: Callable[[Build], float],
        rounds: int = 8,
        **baselines: Callable[[], float],
    ) -> None:
        rivals: list[Callable[[], float]] = [
            *(partial(measure, build) for build in self.builds),
            *baselines.values(),
        ]
        figures: list[list[float]] = [[] for _ in rivals]
        turns = list(zip(rivals, figures, strict=True))
        for _ in range(rounds):
            for rival, own in turns:
                own.append(rival())
            turns.reverse()  # so that none always follows the same one
        today, release, *others = (
            f"{mean(own):,.{digits}f} ± {stdev(own) / rounds**0.5:,.{digits}f}" for own in figures
        )
        named = ", ".join(map(" ".join, zip(baselines, others, strict=True)))
        self.table.row(name, today, release, named)


def cpu_us(server: Server, *flags: object) -> float:
    return float(server.bench(*flags)["cpu_us"])


def rate(server: Server, *flags: object) -> float:
    return float(server.bench(*flags)["signatures_per_second"])


def cost_of_calls(contest: Contest, echo: Server) -> None:
    def of(*flags: object) -> Callable[[Build], float]:
        return lambda build: cpu_us(build.plain, *flags)

    for calls in ("batch", "stream"):
        contest.row(
            f"CPU µs a signature, {calls} calls of 256",
            1,
            of("--calls", calls, *BRIEF),
            engine=lambda: bench(*BRIEF)["engine_cpu_us"],
        )
    contest.row(
        "CPU µs a signature, one call at a time",
        0,
        of(*ALONE),
        engine=lambda: bench(*ALONE)["engine_cpu_us"],
        echo=lambda: cpu_us(echo, *ALONE),
    )
    contest.row("The same, with a token and audit", 0, lambda build: cpu_us(build.audited, *ALONE))
    many = ("--calls", "single", "--concurrency", 64, *BRIEF)
    contest.row("CPU µs a signature, 64 single calls in flight", 1, of(*many))
    contest.row("The same, with a token and audit", 1, lambda build: cpu_us(build.audited, *many))
    merged = ("--calls", "merged", "--concurrency", 256, *BRIEF)
    contest.row(
        "CPU µs a signature, 256 threads in the client's `Sign`",
        1,
        of(*merged),
        stream=lambda: cpu_us(contest.builds[0].plain, "--calls", "stream", *BRIEF),
    )
    contest.row(
        "p50 ms of one call at a time",
        3,
        lambda build: float(build.plain.bench(*ALONE)["p50_ms"]),
        rounds=6,
        merged=lambda: float(
            contest.builds[0].plain.bench("--calls", "merged", *ALONE[2:])["p50_ms"]
        ),
    )


def cost_of_tls(contest: Contest) -> None:
    def row(name: str, *flags: object) -> None:
        contest.row(
            f"CPU µs a signature over TLS, {name}",
            1,
            lambda build: cpu_us(build.tls, "--tls-ca", build.work / "tls.crt", *flags),
            rounds=4,
            plain=lambda: cpu_us(contest.builds[0].plain, *flags),
        )

    row("stream calls of 256", "--calls", "stream", *BRIEF)
    row("64 single calls in flight", "--calls", "single", *BRIEF)


def percent_under_locks(build: Build, calls: str) -> float:
    """Of the front end's time, under the mutexes that threads share.

    The time is that of a run without the meter, which is slow.
    """
    flags = ("--calls", calls, *BRIEF)
    return (
        shared_locks(build.programs, flags, build.work).nanoseconds
        / 10
        / cpu_us(build.null, *flags)
    )


def front_end(contest: Contest, echo: Server) -> None:
    def row(name: str, *flags: object) -> None:
        contest.row(
            f"Signatures a second over a free back end, {name}",
            0,
            lambda build: rate(build.null, *flags),
            echo=lambda: rate(echo, *flags),
        )

    row("single calls", "--calls", "single", *BRIEF)
    row("batches of 256", "--calls", "batch", *BRIEF)
    for calls in ("single", "batch"):
        contest.row(
            f"% of CPU under shared locks over a free back end, {calls} calls",
            1,
            partial(percent_under_locks, calls=calls),
            rounds=3,
        )


def p99_beside_bulk(build: Build, calls: str = "single") -> float:
    bulk = start_bench(*build.plain.flags, "--calls", "stream", "--seconds", 6)
    time.sleep(0.5)
    singles = build.plain.bench("--calls", calls, "--rate", 200, "--seconds", 5)
    report_of(bulk)
    return float(singles["p99_ms"])


def slowest_rare_call(server: Server) -> float:
    return float(server.bench("--calls", "single", "--rate", 0.95, "--seconds", 5)["p999_ms"])


def overload(contest: Contest) -> None:
    def capacity() -> float:
        return rate(contest.builds[0].plain, "--seconds", 3)

    flood = ("--rate", 10 * capacity(), "--seconds", 5)
    contest.row(
        "Signatures a second, offered ten times its capacity",
        0,
        lambda build: rate(build.plain, *flood),
        rounds=4,
        capacity=capacity,
    )
    contest.table.row("Its peak MiB", *(f"{b.plain.peak_mib():.0f}" for b in contest.builds), "")


def counting_ns(build: Build) -> float:
    return float(subprocess.check_output(build.programs / "sigmill-metrics-cost"))


def scrape_ms(build: Build) -> float:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    before = build.plain.cpu_seconds()
    for _ in range(1000):
        direct.open(f"http://{build.plain.http}/metrics").read()
    return build.plain.cpu_seconds() - before


def many_keys(contest: Contest, folder: Path) -> None:
    write_keys(folder, 1000)
    contest.row(
        "Seconds to load 1,000 keys",
        3,
        lambda build: run(build.programs / "sigmill", "serve", "--check", "--keys", folder).seconds,
    )


def main() -> None:
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["SIGMILL_TOKEN"] = secure(work)
        echo = stack.enter_context(serving(BIN / "sigmill-echo"))
        today, release = (Build(programs, work, stack) for programs in (BIN, Path(sys.argv[2])))
        contest = Contest(today, release, sys.argv[1])

        cost_of_calls(contest, echo)
        cost_of_tls(contest)
        front_end(contest, echo)
        contest.row(
            "p99 ms of single calls, beside a stream",
            2,
            p99_beside_bulk,
            rounds=3,
            merged=lambda: p99_beside_bulk(today, "merged"),
        )
        contest.row(
            "Slowest ms of calls a second apart",
            2,
            lambda build: slowest_rare_call(build.plain),
            rounds=2,
            echo=lambda: slowest_rare_call(echo),
        )
        overload(contest)
        contest.row("CPU ns to count a call in the metrics", 0, counting_ns, rounds=4)
        contest.row("CPU ms a scrape of the metrics", 2, scrape_ms, rounds=4)
        many_keys(contest, work / "many")


if __name__ == "__main__":
    main()
