"""The provider and the Python client beside their baselines, for ML-DSA-65. Rivals take turns."""

import asyncio
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import grpc
import sigmill
from programs import BIN, SERVE, SIGMILL, Server, Table, run, serving, turns, words
from sigmill.v1 import signer_pb2, signer_pb2_grpc

MESSAGES = [number.to_bytes(32) for number in range(50_000)]
CLAIMS = {"iss": "https://login.example.org", "sub": "ada", "aud": ["api"], "exp": 2_000_000_000}


def evp_us(server: Server, key: object, provider: str) -> float:
    command = words(BIN / "evp-sign", BIN.parent / "lib/ossl-modules", key, f"?provider={provider}")
    settings = os.environ | {"SIGMILL_SERVER": server.address}
    return float(subprocess.check_output(command, env=settings))


def sign_many(server: Server) -> float:
    with sigmill.Client(server.address) as client:
        client.sign("k", b"")
        start = time.perf_counter()
        return sum(1 for _ in client.sign_many("k", MESSAGES)) / (time.perf_counter() - start)


async def thousands(sign: Callable[[bytes], Awaitable[object]]) -> float:
    await sign(b"")
    start = time.perf_counter()
    for _ in range(10):
        await asyncio.gather(*map(sign, MESSAGES[:1000]))
    return 10_000 / (time.perf_counter() - start)


async def by_client(server: Server) -> float:
    async with sigmill.aio.Client(server.address) as client:
        return await thousands(partial(client.sign, "k"))


async def by_stub(server: Server) -> float:
    async with grpc.aio.insecure_channel(server.address) as channel:
        stub = signer_pb2_grpc.SignerStub(channel)  # type: ignore[no-untyped-call]
        return await thousands(
            lambda text: stub.Sign(
                signer_pb2.SignRequest(key="k", item=signer_pb2.Item(message=text))
            )
        )


def server_us(server: Server, method: str) -> float:
    """For each of 256 tokens, or of as many messages that are as long as their claims."""
    claims = [json.dumps(CLAIMS | {"jti": f"{number:016}"}) for number in range(256)]
    request = (
        signer_pb2.SignJwtRequest(key="k", claims=claims, typ="JWT")
        if method == "SignJwt"
        else signer_pb2.SignBatchRequest(key="k", items=[{"message": c.encode()} for c in claims])
    )
    with grpc.insecure_channel(server.address) as channel:
        call = getattr(signer_pb2_grpc.SignerStub(channel), method)  # type: ignore[no-untyped-call]
        before = server.cpu_seconds()
        made = sum(not each.HasField("error") for _ in range(120) for each in call(request).results)
    return 1e6 * (server.cpu_seconds() - before) / made


def compare(server: Server, keys: Path) -> None:
    table = Table("Sigmill", "Baseline", "Ratio")
    ours, theirs = turns(
        *(partial(evp_us, server, keys / "k.v1.pem", each) for each in ("sigmill", "default"))
    )
    name = "`EVP_DigestSign` with a key file"
    table.row(name, f"{ours:.1f} µs", f"OpenSSL's own {theirs:.0f} µs", f"{theirs / ours:.1f}×")

    alone = ("--calls", "single", "--concurrency", 1, "--seconds", 1)
    ours, theirs = turns(
        partial(evp_us, server, "sigmill:k", "sigmill"),
        lambda: 1e6 / server.bench(*alone)["signatures_per_second"],
    )
    name = "The same with a key on the server"
    table.row(name, f"{ours:.0f} µs", f"a gRPC call {theirs:.0f} µs", f"+{ours - theirs:.0f} µs")

    ours, theirs = turns(
        partial(sign_many, server),
        lambda: server.bench("--calls", "stream", "--seconds", 1)["signatures_per_second"],
    )
    name = "Python's `sign_many`"
    table.row(name, f"{ours:,.0f}/s", f"a stream {theirs:,.0f}/s", f"{ours / theirs:.0%}")

    ours, theirs = turns(
        lambda: asyncio.run(by_client(server)), lambda: asyncio.run(by_stub(server))
    )
    name = "1,000 asyncio `sign` calls at once"
    table.row(name, f"{ours:,.0f}/s", f"the raw stub {theirs:,.0f}/s", f"{ours / theirs:.1f}×")

    ours, theirs = turns(*(partial(server_us, server, each) for each in ("SignJwt", "SignBatch")))
    name = "The server's CPU for a token, in batches of 256"
    table.row(name, f"{ours:.1f} µs", f"a signature {theirs:.1f} µs", f"{ours / theirs:.2f}×")


def main() -> None:
    with tempfile.TemporaryDirectory() as keys:
        run(SIGMILL, "key", "create", "k", "--keys", keys)
        with serving(SIGMILL, *SERVE, "--keys", keys, "--threads", 1) as server:
            compare(server, Path(keys))


if __name__ == "__main__":
    main()
