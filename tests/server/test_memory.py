"""One budget of memory, whatever the clients do."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from harness import eventually, skip_if_sanitized, write_keys
from harness.greedy import Greed, Greedy
from harness.load import OpenStream
from harness.pki import bearer, tokens

BUDGET = "[limits]\nmemory_mib = 512\nstreams_per_caller = 2000\n"
CALLER = f'[caller.a]\n{tokens("a")}\nsign = ["*"]\n'


def greeds(api):
    def request(items, size):
        items = [api.Item(message=bytes(size))] * items
        return api.SignBatchRequest(key="k44", items=items).SerializeToString()

    stream, batch = "sigmill.v1.Signer/SignStream", "sigmill.v1.Signer/SignBatch"
    packed = "sigmill.v1.Signer/SignPacked"
    many = api.SignPackedRequest(key="k44", lengths=[0] * 250_000).SerializeToString()
    return {
        "unread streams of packed items": [Greed(packed, many, 90, repeats=4)],
        "unread streams on one connection": [Greed(stream, request(1000, 32), 1, 90, repeats=100)],
        "unread streams of many items": [Greed(stream, request(250_000, 0), 90, repeats=4)],
        "unread streams of large items": [Greed(stream, request(15, 10**6), 90, repeats=4)],
        "large batches": [Greed(batch, request(15, 10**6), 400)],
        "large batches that stall": [Greed(batch, request(15, 10**6), 100, 4, withheld=1)],
        "unread batches": [Greed(batch, request(1000, 0), 100, 4)],
        "unread small calls": [Greed(batch, request(1, 0), 20, 1000)],
        "health watches": [Greed("grpc.health.v1.Health/Watch", b"", 30, 1000)],
    }


@pytest.mark.parametrize(
    ("mix", "token"),
    [("unread streams on", "a"), ("unread streams of", None), ("large batches", None), ("", None)],
)
def test_no_mix_passes_the_budget_or_starves_a_small_caller(api, serve, mix, token):
    skip_if_sanitized()
    server = serve(config=BUDGET + (CALLER if token else ""))
    chosen = [greed for name, some in greeds(api).items() if name.startswith(mix) for greed in some]
    small = api.SignRequest(key="k65", item=api.Item(message=b""))
    options = bearer(token) if token else {}
    with Greedy(server, *chosen, token=token) as greedy:
        progress, quiet = None, 0
        while quiet < 10:
            assert server.stub.Sign(small, **options).signature
            time.sleep(0.05)
            now = greedy.sent, server.metric("signatures_total", key="k44")
            progress, quiet = now, quiet + 1 if now == progress else 0
    assert 64 < server.mib() <= 640
    eventually(lambda: server.metric("call_memory_bytes") == 0)


def test_what_a_connection_sent_before_does_not_count_against_it(api, serve):
    skip_if_sanitized()
    server = serve(config="[limits]\nmemory_mib = 256")
    stream = OpenStream(server.stub)
    request = api.SignStreamRequest(key="k44", items=[api.Item(message=bytes(10**6))])
    for _ in range(20):
        stream.ask(request)
    time.sleep(1.1)  # so that it is as quiet as one that has stalled
    (greed,) = greeds(api)["large batches that stall"]
    with Greedy(server, greed._replace(connections=10)):
        eventually(lambda: server.metric("connections_dropped_total", reason="memory") >= 5)
    assert stream.ask(request).results[0].signature
    assert server.mib() <= 320


def test_the_largest_request_fits_the_least_budget(api, serve):
    skip_if_sanitized()
    server = serve(config="[limits]\nmemory_mib = 256")
    items = [api.Item(message=os.urandom(24) + bytes(34)) for _ in range(260_000)]
    stream = OpenStream(server.stub, compression=grpc.Compression.Gzip, timeout=200)
    assert len(stream.ask(api.SignStreamRequest(key="k44", items=items)).results) > 1000
    stream.call.cancel()


def test_unread_replies_count_until_they_have_left(api, serve):
    server = serve()
    (greed,) = greeds(api)["unread batches"]
    with Greedy(server, greed._replace(connections=1)):
        eventually(lambda: server.metric("calls_total", code="OK") == 4)
        assert server.metric("call_memory_bytes") > 4 * 1000 * 2420


def test_streams_that_wait_for_memory_all_end_well(api, serve):
    skip_if_sanitized()
    server = serve(config="[limits]\nmemory_mib = 256")
    request = api.SignStreamRequest(key="k44", items=[api.Item(message=bytes(1500))] * 2000)
    calls = [server.stub.SignStream(iter([request] * 2)) for _ in range(8)]
    with ThreadPoolExecutor(len(calls)) as pool:
        eventually(lambda: server.metric("call_memory_refusals_total") > 0)
        counts = pool.map(lambda call: sum(len(reply.results) for reply in call), calls)
        assert list(counts) == [4000] * len(calls)


def test_scraping_many_keys_keeps_little(serve, tmp_path):
    skip_if_sanitized()
    write_keys(tmp_path / "many", [f"k{n}.v1" for n in range(10_000)])
    server = serve("--keys", tmp_path / "many")
    before = server.mib()
    with ThreadPoolExecutor(16) as pool:
        assert all(
            page.count("sigmill_key_info{") == 10_000
            for page in pool.map(server.get, ["/metrics"] * 32)
        )
    assert server.mib() - before < 64


def test_memory_stays_locked_when_it_runs_short(api, serve, tmp_path):
    skip_if_sanitized()
    calls = "trace=munlock,munlockall"
    under = ["strace", "-D", "-f", "--seccomp-bpf", "-e", calls, "-o", tmp_path / "calls"]
    server = serve(config="[limits]\nmemory_mib = 256", under=under)
    if not server.metric("memory_locked"):
        pytest.skip("memory cannot be locked here")
    (greed,) = greeds(api)["large batches that stall"]
    with Greedy(server, greed._replace(connections=10)):
        eventually(lambda: server.metric("connections_dropped_total", reason="memory") >= 5)
    assert "munlock" not in (tmp_path / "calls").read_text()
    assert server.mib("VmLck") >= server.mib("RssAnon")
    assert server.mib() <= 320
