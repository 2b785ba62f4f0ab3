"""The server beside its baselines, for ML-DSA-65. Rivals take turns, and figures are means."""

import base64
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from programs import BIN, SIGMILL, Server, Table, bench, report_of, run, serving, start_bench

ROUNDS = 12
BRIEF = ("--seconds", 1)
ALONE = ("--calls", "single", "--concurrency", 1, *BRIEF)
SERVE = (SIGMILL, "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
SEED_FORM = "3034020100300b060960864801650304031204228020"  # ML-DSA-65 in PKCS#8, up to its seed


def in_turns(*rivals: Callable[[], float]) -> list[float]:
    rounds = [[rival() for rival in rivals] for _ in range(ROUNDS)]
    return [mean(column) for column in zip(*rounds, strict=True)]


def cost_of_batches(table: Table, server: Server) -> None:
    engine, batch, stream = in_turns(
        lambda: bench(*BRIEF)["engine_cpu_us"],
        lambda: server.bench("--calls", "batch", *BRIEF)["cpu_us"],
        lambda: server.bench("--calls", "stream", *BRIEF)["cpu_us"],
    )
    for name, ours in (("batch", batch), ("stream", stream)):
        table.row(
            f"CPU a signature, {name} calls of 256",
            f"{ours:.1f} µs",
            f"engine {engine:.1f} µs",
            f"{ours / engine:.2f}×",
            "≤ 1.10×",
            ours <= 1.1 * engine,
        )


def cost_of_single_calls(table: Table, server: Server, audited: Server, echo: Server) -> float:
    engine, bare, plain, logged = in_turns(
        lambda: bench(*ALONE)["engine_cpu_us"],
        lambda: echo.bench(*ALONE)["cpu_us"],
        lambda: server.bench(*ALONE)["cpu_us"],
        lambda: audited.bench(*ALONE)["cpu_us"],
    )
    for name, ours in (("one call at a time", plain), ("the same, with a token and audit", logged)):
        table.row(
            f"CPU a signature, {name}",
            f"{ours:.0f} µs",
            f"engine {engine:.0f} µs, echo {bare:.0f} µs",
            f"engine + {(ours - engine) / bare:.2f} echo",
            "≤ 1.3 echo",
            ours <= engine + 1.3 * bare,
        )
    return plain


def front_end(table: Table, null: Server, echo: Server) -> None:
    def rate(server: Server, calls: str) -> Callable[[], float]:
        return lambda: server.bench("--calls", calls, *BRIEF)["signatures_per_second"]

    for calls, name in (("single", "single calls"), ("batch", "batches of 256")):
        ours, bare = in_turns(rate(null, calls), rate(echo, calls))
        table.row(
            f"Over a free back end, {name}",
            f"{ours:,.0f}/s",
            f"echo {bare:,.0f}/s",
            f"{ours / bare:.0%}",
            "≥ 70%",
            ours >= 0.7 * bare,
        )


def single_calls_beside_bulk(table: Table, server: Server) -> None:
    singles = ("--calls", "single", "--rate", 200, "--seconds", 15)
    idle = server.bench(*singles)["p99_ms"]
    bulk = start_bench(*server.flags, "--calls", "stream", "--seconds", 17)
    time.sleep(1)
    p99 = server.bench(*singles)["p99_ms"]
    rate = report_of(bulk)["signatures_per_second"]
    table.row(
        f"p99 of single calls, beside a stream of {rate:,.0f}/s",
        f"{p99:.1f} ms",
        f"alone {idle:.1f} ms",
        f"{p99:.1f} ms",
        "< 10 ms",
        p99 < 10,
    )


def rare_calls(table: Table, server: Server, echo: Server) -> None:
    rare = ("--calls", "single", "--rate", 0.95, "--seconds", 10)
    ours, bare = map(report_of, [start_bench(*s.flags, *rare) for s in (server, echo)])
    slowest = ours["p999_ms"]
    table.row(
        "The slowest of calls a second apart",
        f"{slowest:.1f} ms",
        f"echo {bare['p999_ms']:.1f} ms",
        f"{slowest:.1f} ms",
        "< 10 ms",
        slowest < 10,
    )


def overload(table: Table, server: Server) -> None:
    turns = []
    for _ in range(3):
        capacity = server.bench("--seconds", 4)["signatures_per_second"]
        flooded = server.bench("--rate", 10 * capacity, "--seconds", 7)["signatures_per_second"]
        turns.append((capacity, flooded))
    capacity, ours = map(mean, zip(*turns, strict=True))
    table.row(
        "Offered ten times its capacity",
        f"{ours:,.0f}/s",
        f"capacity {capacity:,.0f}/s",
        f"{ours / capacity:.0%}",
        "≥ 80%",
        ours >= 0.8 * capacity,
    )
    peak = server.peak_mib()
    table.row("Its peak memory", f"{peak:.0f} MiB", "", f"{peak:.0f} MiB", "< 512 MiB", peak < 512)


def metrics(table: Table, server: Server, call_us: float) -> None:
    counting = float(subprocess.check_output(BIN / "sigmill-metrics-cost")) / 1000
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    before = server.cpu_seconds()
    for _ in range(1000):
        direct.open(f"http://{server.http}/metrics").read()
    scrape_ms = server.cpu_seconds() - before
    share = counting / call_us + scrape_ms / 1000 / (os.cpu_count() or 1)
    table.row(
        "Metrics: single calls, and a scrape each second",
        f"{counting:.2f} µs a call, {scrape_ms:.1f} ms a scrape",
        f"{call_us:.0f} µs a call",
        f"{share:.2%}",
        "< 1%",
        share < 0.01,
    )


def many_keys(table: Table, folder: Path) -> None:
    folder.mkdir()
    for n in range(1000):
        seed = base64.b64encode(bytes.fromhex(SEED_FORM) + os.urandom(32)).decode()
        pem = f"-----BEGIN PRIVATE KEY-----\n{seed}\n-----END PRIVATE KEY-----\n"
        (folder / f"k{n}.v1.pem").write_text(pem)
    seconds = run(SIGMILL, "serve", "--check", "--keys", folder).seconds
    table.row(
        "Loading 1,000 keys", f"{seconds:.2f} s", "", f"{seconds:.2f} s", "< 2 s", seconds < 2
    )


def main() -> None:
    table = Table()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        keys, config = work / "keys", work / "sigmill.toml"
        run(SIGMILL, "key", "create", "k", "--keys", keys)
        line = subprocess.check_output(
            [SIGMILL, "token", work / "token"], stderr=subprocess.DEVNULL, text=True
        )
        config.write_text(f'[audit]\nfile = "audit"\n[caller.bench]\n{line}sign = ["k"]\n')
        os.environ["SIGMILL_TOKEN"] = (work / "token").read_text()
        with (
            serving(*SERVE, "--keys", keys) as server,
            serving(*SERVE, "--keys", keys, "--config", config) as audited,
            serving(BIN / "sigmill-null", keys) as null,
            serving(BIN / "sigmill-echo") as echo,
        ):
            cost_of_batches(table, server)
            call_us = cost_of_single_calls(table, server, audited, echo)
            front_end(table, null, echo)
            single_calls_beside_bulk(table, server)
            rare_calls(table, server, echo)
            overload(table, server)
            metrics(table, server, call_us)
        many_keys(table, work / "many")
    print("\nEvery target is met." if table.met else "\nA target is missed.")


if __name__ == "__main__":
    main()
