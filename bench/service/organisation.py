"""What the HTTP API, the audit log's chain, the history and encrypted keys cost, for ML-DSA-65."""

import base64
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from programs import BIN, SERVE, SIGMILL, Server, Table, run, serving, turns, words, write_keys

BATCH = json.dumps({"batch_input": [{"input": base64.b64encode(bytes(32)).decode()}] * 256})
IN_FLIGHT, BATCHES = 4, 50


def transit_us(server: Server) -> float:
    def send(_: int) -> None:
        connection = HTTPConnection(server.api)
        for _ in range(BATCHES):
            connection.request("POST", "/v1/transit/sign/k", BATCH)
            if len(connection.getresponse().read()) < 256 * 4412:
                raise RuntimeError("a batch was not signed")

    before = server.cpu_seconds()
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(send, range(IN_FLIGHT)))
    return 1e6 * (server.cpu_seconds() - before) / (IN_FLIGHT * BATCHES * 256)


def calls(table: Table, work: Path) -> None:
    for name in ("k", "seal"):
        run(SIGMILL, "key", "create", name, "--keys", work / "keys")
    (work / "toml").write_text('keys = "keys"\n[audit]\nfile = "audit"\nkey = "seal"\n')
    with serving(SIGMILL, *SERVE, "--config", work / "toml", "--api", "127.0.0.1:0") as server:

        def grpc_us(*flags: object) -> float:
            return float(server.bench("--seconds", 1, "--calls", *flags)["cpu_us"])

        ours, theirs = turns(
            lambda: transit_us(server), lambda: grpc_us("batch", "--concurrency", IN_FLIGHT)
        )
        name = "CPU a signature, Transit batches of 256"
        table.row(name, f"{ours:.1f} µs", f"gRPC's {theirs:.1f} µs", f"{ours / theirs:.2f}×")
        call, crowded = turns(
            lambda: grpc_us("single", "--concurrency", 1),
            lambda: grpc_us("single", "--concurrency", 64),
        )
    told = subprocess.check_output(words(BIN / "sigmill-chain-cost", work))
    line, seal, prefix, writer = (float(nanoseconds) / 1000 for nanoseconds in told.split())
    name = "CPU that the chain adds to a lone call"
    table.row(name, f"{line:.2f} µs", f"the call {call:.0f} µs", f"{line / call:.1%}")
    table.row("CPU a seal", f"{seal:.0f} µs", "one in 2 s", f"{seal / 2e6:.3%}")
    with serving(BIN / "sigmill-null", work / "keys") as free:
        flags = ("--calls", "packed", "--batch", 1024, "--concurrency", 4, "--seconds", 1)
        (packed,) = turns(lambda: float(free.bench(*flags)["cpu_us"]))
    both, name = prefix + writer, "CPU that the audit log adds to a signature, in batches of 1,024"
    table.row(name, f"{both:.3f} µs", f"the free back end {packed:.2f} µs", f"{both / packed:.1%}")
    table.row("Signatures a second that its one writer chains", f"{1 / writer:.0f} million", "", "")
    told = subprocess.check_output(BIN / "sigmill-history-cost")
    count, gather = (float(nanoseconds) / 1000 for nanoseconds in told.split())
    added = count + gather / 10_000
    name = "CPU that the history and the callers' metrics add to a call"
    table.row(
        name, f"{added:.2f} µs", f"one of 64 in flight {crowded:.0f} µs", f"{added / crowded:.1%}"
    )


def searching(table: Table, work: Path) -> None:
    """In the log that sigmill-chain-cost has left, whose prefixes are numbers."""
    public = subprocess.check_output(
        words(SIGMILL, "key", "public", "seal", "--keys", work / "keys")
    )
    (work / "seal.pem").write_bytes(public)
    (work / "wanted").write_bytes(b"101000000".ljust(3309, b"\xff"))
    log = (work / "million", "--public-key", work / "seal.pem")
    find = run(SIGMILL, "audit", "find", *log, "--signature", work / "wanted")
    verify = run(SIGMILL, "audit", "verify", *log)
    table.row(
        "`audit find` in a million lines",
        f"{find.seconds:.1f} s, {find.peak_mib:.0f} MiB",
        f"`audit verify` {verify.seconds:.1f} s, {verify.peak_mib:.0f} MiB",
        f"{find.seconds / verify.seconds:.2f}×",
    )


def encrypted_keys(table: Table, work: Path) -> None:
    def seconds_to_serve() -> float:
        start = time.perf_counter()
        with serving(SIGMILL, *SERVE, "--keys", work / "many"):
            return time.perf_counter() - start

    write_keys(work / "many", 10_000)
    plain = seconds_to_serve()
    rekey = run(
        SIGMILL, "key", "rekey", "--keys", work / "many", "--new-passphrase-command", "echo p"
    )
    os.environ["SIGMILL_PASSPHRASE"] = "p"
    sealed = seconds_to_serve()
    name = "A start with 10,000 encrypted keys"
    table.row(name, f"{sealed:.1f} s", f"plain ones {plain:.1f} s", f"{sealed / plain:.2f}×")
    table.row("`key rekey` of those", f"{rekey.seconds:.1f} s", "", "")


def main() -> None:
    table = Table("Sigmill", "Baseline", "Ratio")
    with tempfile.TemporaryDirectory() as name:
        calls(table, Path(name))
        searching(table, Path(name))
        encrypted_keys(table, Path(name))


if __name__ == "__main__":
    main()
