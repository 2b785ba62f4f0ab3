"""Full queues, quotas, and work that nobody waits for."""

import time

import grpc
import pytest
from grpc import StatusCode
from harness import eventually, refusal
from harness.load import OpenStream
from harness.pki import bearer, tokens

SLOW = ["--backend", "reference", "--threads", 1]
FULL = StatusCode.RESOURCE_EXHAUSTED


def batch(api, count, key="k87"):
    return api.SignBatchRequest(key=key, items=[api.Item(message=b"")] * count)


def callers(*names, more=""):
    return "".join(f'[caller.{name}]\n{tokens(name)}\nsign = ["*"]\n{more}\n' for name in names)


def hint(error):
    return int(dict(error.trailing_metadata())["grpc-retry-pushback-ms"])


@pytest.mark.parametrize("limit", ["queue_items = 16000", "queue_mib = 72"])
def test_a_flood_is_shed_with_a_hint_and_starves_nobody(api, serve, limit):
    server = serve(*SLOW, config=f"[limits]\n{limit}\n{callers('flood', 'other')}")
    flood = [server.stub.SignBatch.future(batch(api, 800), **bearer("flood")) for _ in range(40)]
    shed = eventually(lambda: [call for call in flood if call.done() and call.code() == FULL])
    assert 10 <= hint(shed[0]) <= 1000
    assert server.metric("queue_items") <= 8000

    single = api.SignRequest(key="k87", item=api.Item(message=b""))
    assert server.stub.Sign(single, **bearer("flood")).signature
    assert len(server.stub.SignBatch(batch(api, 20), **bearer("other")).results) == 20
    assert server.metric("queue_items") >= 800, "they did not wait for the flood"

    for call in flood:
        call.cancel()
    eventually(lambda: server.metric("queue_items") == 0)
    assert server.metric("shed_items_total", reason="queue") >= 800
    eventually(lambda: server.metric("expired_items_total", reason="cancelled") > 0)
    assert server.metric("batch_items_sum") < 8000, "what was cancelled was not signed"


def test_a_full_queue_sheds_batches_and_still_takes_merged_calls(api, serve):
    server = serve(*SLOW, config="[limits]\nqueue_items = 2000")
    ahead = server.stub.SignBatch.future(batch(api, 900))
    eventually(lambda: server.metric("queue_items") == 900)

    assert server.stub.SignBatch.future(batch(api, 64, "absent")).code() == StatusCode.NOT_FOUND
    assert server.stub.SignBatch.future(batch(api, 64)).code() == FULL
    merged = server.stub.SignBatch(batch(api, 64), metadata=[("sigmill-merged", "1")])
    assert len(merged.results) == 64
    ahead.cancel()


def test_expired_work_is_not_signed(api, serve):
    server = serve(*SLOW)
    ahead = [server.stub.SignBatch.future(batch(api, 900)) for _ in range(20)]
    eventually(lambda: server.metric("queue_items") > 9000)
    for timeout in (0.2, 1, 5):  # until one gets as far as the queue
        late = server.stub.SignBatch.future(batch(api, 333, "k44"), timeout=timeout)
        assert late.code() == StatusCode.DEADLINE_EXCEEDED
        if server.metric("queue_items") % 900 != 0:
            break
    time.sleep(timeout + 0.1)  # the server counts from the call's arrival
    for call in ahead:
        call.cancel()
    eventually(lambda: server.metric("queue_items") == 0)
    eventually(lambda: server.metric("expired_items_total", reason="deadline") >= 333)
    assert server.metric("key_cache_misses_total") == 1, "its key was never even prepared"


def test_a_cancelled_streams_work_is_not_signed(api, serve):
    server = serve(*SLOW)
    stream = OpenStream(server.stub)
    stream.requests.put(api.SignStreamRequest(key="k44", items=[api.Item(message=b"")] * 50_000))
    eventually(lambda: server.metric("queue_items") > 0)
    stream.call.cancel()
    stream.requests.put(None)
    eventually(lambda: server.metric("queue_items") == server.metric("open_streams") == 0)
    eventually(lambda: server.metric("expired_items_total", reason="cancelled") > 0)


def test_a_quota_is_per_caller_and_lasts_through_a_reload(api, serve):
    server = serve(config=callers("a", "b", more="signatures_per_second = 1\nburst = 1000"))
    sign = server.stub.SignBatch
    large = sign.future(batch(api, 1001, "k44"), **bearer("a"))
    assert (large.code(), hint(large)) == (FULL, -1)
    assert dict(large.trailing_metadata())["sigmill-largest-batch"] == "1000"

    sign(batch(api, 1000, "k44"), **bearer("a"))
    server.reload()
    spent = sign.future(batch(api, 900, "k44"), **bearer("a"))
    assert (spent.code(), "spent its quota of 1 " in spent.details()) == (FULL, True)
    assert 0 < hint(spent) <= 900_000
    request = api.SignStreamRequest(key="k44", items=[api.Item(message=b"")] * 900)
    assert refusal(OpenStream(server.stub, **bearer("a")).ask, request)[0] == FULL
    assert len(OpenStream(server.stub, **bearer("b")).ask(request).results) == 900
    assert server.metric("shed_items_total", reason="quota") == 1001 + 900 + 900


def test_the_cli_keeps_to_a_quota_smaller_than_its_batches(cli, serve):
    server = serve(config=callers("a", more="signatures_per_second = 400\nburst = 50"))
    records = cli.records(
        "sign", "--key", "k44", "--server", server.address, "--lines", "-",
        stdin=b"x\n" * 600, env={"SIGMILL_TOKEN": "a"},
    )  # fmt: skip
    assert len({record["signature"] for record in records}) == 600
    assert server.metric("signatures_total") == 600
    assert server.metric("shed_items_total", reason="quota") > 0


def test_open_streams_are_limited_for_each_caller(api, serve):
    server = serve(config=f"[limits]\nstreams_per_caller = 2\n{callers('a', 'b')}")
    streams = [OpenStream(server.stub, **bearer(name)) for name in "aab"]
    for stream in streams:
        stream.ask(api.SignStreamRequest(key="k44"))
    assert OpenStream(server.stub, **bearer("a")).ending()[0] == FULL
    streams[0].requests.put(None)
    eventually(lambda: server.metric("open_streams") == 2)
    OpenStream(server.stub, **bearer("a")).ask(api.SignStreamRequest(key="k44"))


def test_what_would_swell_in_memory_is_refused_first(api, serve):
    server = serve()
    before = server.mib()
    call = server.channel.unary_unary("/sigmill.v1.Signer/SignBatch")
    stuffed = b"\x22\x80\x80\x80\x04" + b"\x7a\x00" * 2**22  # one item, of unknown fields
    for wire in (b"\x22\x00" * 2**22, stuffed):
        assert "more than 262144 items" in refusal(call, wire)[1]
    code, _ = refusal(call, bytes(300 * 2**20), compression=grpc.Compression.Gzip)
    assert code == StatusCode.RESOURCE_EXHAUSTED
    assert server.mib() - before < 150


def test_a_full_queue_pauses_streams_and_ends_none(api, serve, pyca):
    server = serve(config="[limits]\nqueue_items = 100")
    items = [api.Item(message=b"%d" % n) for n in range(90)]
    requests = [api.SignStreamRequest(key="k44", items=items[n:]) for n in range(40)]
    calls = [server.stub.SignStream(iter(requests)) for _ in range(3)]
    public = pyca("k44").public_key()
    for call in calls:
        for request, reply in zip(requests, call, strict=True):
            assert len(reply.results) == len(request.items)
            public.verify(reply.results[0].signature, request.items[0].message)
    assert server.metric("shed_items_total") == 0
