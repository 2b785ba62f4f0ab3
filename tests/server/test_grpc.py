"""The gRPC and HTTP ports, through a client that is generated from the proto."""

import hashlib
import re
import urllib.error
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from cryptography.hazmat.primitives import serialization
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from harness import eventually, refusal

LEVELS = ["k44", "k65", "k87"]
INVALID = StatusCode.INVALID_ARGUMENT


def mu_of(public_key, framed):
    tr = hashlib.shake_256(public_key.public_bytes_raw()).digest(64)
    return hashlib.shake_256(tr + framed).digest(64)


def numbered(api, count, first=0):
    return [api.Item(id=str(n), message=b"item %d" % n) for n in range(first, first + count)]


def faulty_items(api):
    unknown = api.Item(message=b"x")
    unknown.MergeFromString(b"\xf8\x06\x01")
    return [
        (api.Item(), "no payload"),
        (api.Item(message=b"x", context=bytes(256)), "context has 256 bytes"),
        (api.Item(message=bytes(2**20 + 1)), "send its mu"),
        (api.Item(mu=bytes(63)), "mu has 63 bytes"),
        (api.Item(mu=bytes(64), context=b"c"), "mu cannot take a context"),
        (api.Item(id="i" * 129, message=b""), "id has 129 bytes"),
        (api.Item(prehash=api.Prehash(hash="MD5", digest=bytes(64))), "unknown hash 'MD5'"),
        (api.Item(prehash=api.Prehash(hash="SHA2-512", digest=bytes(48))), "digest has 48 bytes"),
        (unknown, "does not know field 111"),
    ]


@pytest.mark.parametrize("key", LEVELS)
def test_pyca_accepts_our_signatures_and_we_accept_its(api, server, pyca, key):
    published = server.stub.GetPublicKey(api.GetPublicKeyRequest(key=key))
    public = serialization.load_pem_public_key(published.pem.encode())
    assert (published.algorithm, published.key_version) == (f"ML-DSA-{key[1:]}", 1)
    assert published.raw == public.public_bytes_raw() == pyca(key).public_key().public_bytes_raw()

    inputs = [(b"", b""), (b"hello", b""), (b"hello", b"c" * 255), (bytes(2**20), b"large")]
    items = [api.Item(message=message, context=context) for message, context in inputs]
    reply = server.stub.SignBatch(api.SignBatchRequest(key=key, items=items))
    for item, result in zip(items, reply.results, strict=True):
        public.verify(result.signature, item.message, item.context)
        theirs = pyca(key).sign(item.message, item.context)
        for where in ({"key": key}, {"public_key": published.raw}):
            assert server.stub.Verify(api.VerifyRequest(item=item, signature=theirs, **where)).valid


def test_mu_and_prehash_are_framed_as_the_standard_says(api, server, pyca):
    def sign(item):
        return server.stub.Sign(api.SignRequest(key="k65", deterministic=True, item=item)).signature

    public = pyca("k65").public_key()
    public.verify(sign(api.Item(mu=mu_of(public, b"\x00\x01ctext"))), b"text", b"c")
    digest = hashlib.sha512(b"text").digest()
    framed = b"\x01\x01c" + bytes.fromhex("0609608648016503040203") + digest
    prehashed = api.Item(prehash=api.Prehash(hash="SHA2-512", digest=digest), context=b"c")
    assert sign(prehashed) == sign(api.Item(mu=mu_of(public, framed)))


def test_signing_is_hedged_unless_asked(api, server):
    def distinct(deterministic):
        items = [api.Item(message=b"same")] * 20
        request = api.SignBatchRequest(key="k44", deterministic=deterministic, items=items)
        return len({result.signature for result in server.stub.SignBatch(request).results})

    assert (distinct(False), distinct(True)) == (20, 1)


def test_a_fault_fails_a_single_call_but_only_its_item_in_a_batch(api, server, pyca):
    good = api.Item(id="good", message=b"fine")
    for item, cause in faulty_items(api):
        for call, request in (
            (server.stub.Sign, api.SignRequest(key="k65", item=item)),
            (server.stub.Verify, api.VerifyRequest(key="k65", item=item)),
        ):
            code, details = refusal(call, request)
            assert code == INVALID
            assert cause in details

        items = [good, item, good]
        batch = server.stub.SignBatch(api.SignBatchRequest(key="k65", items=items))
        (streamed,) = server.stub.SignStream(iter([api.SignStreamRequest(key="k65", items=items)]))
        for first, bad, last in (batch.results, streamed.results):
            assert (bad.id, bad.error.code, bad.WhichOneof("outcome")) == (item.id, 3, "error")
            assert cause in bad.error.message
            for result in (first, last):
                pyca("k65").public_key().verify(result.signature, b"fine")

        signed = [api.SignedItem(item=i, signature=batch.results[0].signature) for i in items]
        verdicts = server.stub.VerifyBatch(api.VerifyBatchRequest(key="k65", items=signed)).results
        assert [(v.valid, v.error.code) for v in verdicts] == [(True, 0), (False, 3), (True, 0)]


def test_faults_of_the_key_and_the_request_fail_the_call(api, server):
    item = api.Item(message=b"x")
    stub = server.stub
    unknown_field = api.SignRequest(key="k65", item=item)
    unknown_field.MergeFromString(b"\xf8\x06\x01")
    for call, request, code, cause in (
        (stub.Sign, api.SignRequest(key="nope", item=item), StatusCode.NOT_FOUND, "'nope'"),
        (stub.SignBatch, api.SignBatchRequest(key="two", key_version=3), StatusCode.NOT_FOUND, "3"),
        (stub.GetPublicKey, api.GetPublicKeyRequest(key="../k65"), StatusCode.NOT_FOUND, "no key"),
        (stub.Sign, api.SignRequest(item=item), INVALID, "names no key"),
        (stub.Sign, unknown_field, INVALID, "field 111"),
        (stub.Verify, api.VerifyRequest(key="k65", public_key=b"", item=item), INVALID, "either"),
        (stub.Verify, api.VerifyRequest(key_version=1, public_key=b"x"), INVALID, "either"),
        (
            stub.VerifyBatch,
            api.VerifyBatchRequest(key="k65", items=[api.SignedItem()] * 8193),
            INVALID,
            "8192",
        ),
        (
            stub.SignBatch,
            api.SignBatchRequest(key="k65", items=[api.Item(message=bytes(2**20))] * 16),
            StatusCode.RESOURCE_EXHAUSTED,
            "larger than max",
        ),
    ):
        got, details = refusal(call, request)
        assert got == code
        assert cause in details


def test_wrong_lengths_are_invalid_and_not_errors(api, server, pyca):
    item = api.Item(message=b"x")
    signature = pyca("k65").sign(b"x")
    raw = pyca("k65").public_key().public_bytes_raw()
    for public_key, candidate, valid in (
        (raw, signature, True),
        (raw, signature[:-1], False),
        (raw, signature + b"\0", False),
        (raw, b"", False),
        (raw[:-1], signature, False),
        (b"", signature, False),
        (pyca("k44").public_key().public_bytes_raw(), signature, False),
    ):
        request = api.VerifyRequest(public_key=public_key, item=item, signature=candidate)
        assert server.stub.Verify(request).valid == valid


def test_empty_batches(api, server):
    reply = server.stub.SignBatch(api.SignBatchRequest(key="two"))
    assert (list(reply.results), reply.key_version) == ([], 2)
    assert not server.stub.VerifyBatch(api.VerifyBatchRequest(key="two")).results
    assert list(server.stub.SignStream(iter([]))) == []
    assert len(list(server.stub.SignStream(iter([api.SignStreamRequest(key="two")])))) == 1


@pytest.mark.parametrize(("key", "about"), [("k44", 1720), ("k65", 1260), ("k87", 900)])
def test_the_largest_batch_is_named_and_fits_a_default_client(api, server, key, about):
    before = server.signatures()
    items = numbered(api, 2000)
    code, details = refusal(server.stub.SignBatch, api.SignBatchRequest(key=key, items=items))
    assert code == INVALID
    assert "SignStream" in details
    assert server.signatures() == before
    largest = int(re.search(r"is (\d+)\.", details)[1])
    assert about <= largest < about + 10
    reply = server.stub.SignBatch(api.SignBatchRequest(key=key, items=items[:largest]))
    assert [result.id for result in reply.results] == [item.id for item in items[:largest]]


def test_a_stream_keeps_its_order_and_splits_large_replies(api, server, pyca):
    requests = [api.SignStreamRequest(key="k87", items=numbered(api, 2000))]
    requests += [
        api.SignStreamRequest(key="k44", items=numbered(api, 1, 2000 + n)) for n in range(200)
    ]
    replies = list(server.stub.SignStream(iter(requests)))
    assert len(replies) == 3 + 200
    results = [result for reply in replies for result in reply.results]
    assert [int(result.id) for result in results] == list(range(2200))
    for n in range(0, 2200, 50):
        pyca("k87" if n < 2000 else "k44").public_key().verify(results[n].signature, b"item %d" % n)


def test_a_stream_delivers_what_came_before_its_fault(api, server):
    requests = [api.SignStreamRequest(key=key, items=numbered(api, 300)) for key in ("k44", "nope")]
    replies = server.stub.SignStream(iter(requests))
    assert len(next(replies).results) == 300
    assert refusal(next, replies)[0] == StatusCode.NOT_FOUND


def test_a_request_that_does_not_parse_is_an_error_and_not_the_end(api, server):
    good = api.SignStreamRequest(key="k44", items=[api.Item(id="cafe", message=b"x")])
    wire = good.SerializeToString()
    for bad in (wire[:-1], wire.replace(b"cafe", b"caf\xe9")):
        replies = server.channel.stream_stream("/sigmill.v1.Signer/SignStream")(
            iter([wire, bad, wire])
        )
        assert api.SignStreamResponse.FromString(next(replies)).results[0].signature
        unary = server.channel.unary_unary("/sigmill.v1.Signer/SignBatch")
        for code, details in (refusal(next, replies), refusal(unary, bad)):
            assert code == INVALID
            assert "is not a valid sigmill.v1.Sign" in details


def test_a_stream_that_is_not_read_is_paused_and_can_be_cancelled(api, serve):
    own = serve()
    request = api.SignStreamRequest(key="k87", items=[api.Item(message=b"")] * 100_000)
    # A fixed flow-control window, so that the client's library does not buffer either.
    options = [("grpc.http2.bdp_probe", 0), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(own.address, options) as channel:
        call = api.SignerStub(channel).SignStream(iter([request]))
        assert len(next(call).results) > 0
        eventually(lambda: own.metric("queue_items") == 0)
        assert sum(own.signatures().values()) < 15_000
        call.cancel()
    assert own.stub.Sign(api.SignRequest(key="k44", item=api.Item(message=b""))).signature


def test_concurrent_callers_each_get_their_own_signatures(api, server, pyca):
    def call(n):
        key = LEVELS[n % 3]
        request = api.SignRequest(key=key, item=api.Item(message=b"%d" % n))
        return key, server.stub.Sign(request).signature

    public = {key: pyca(key).public_key() for key in LEVELS}
    with ThreadPoolExecutor(32) as pool:
        for n, (key, signature) in enumerate(pool.map(call, range(600))):
            public[key].verify(signature, b"%d" % n)


def test_versions(api, server, pyca):
    for asked, used in ((0, 2), (1, 1), (2, 2)):
        request = api.SignRequest(key="two", key_version=asked, item=api.Item(message=b"x"))
        reply = server.stub.Sign(request)
        assert reply.key_version == used
        pyca("two", used).public_key().verify(reply.signature, b"x")
    listed = server.stub.ListKeys(api.ListKeysRequest()).keys
    assert [(k.name, k.algorithm, k.key_version, list(k.versions)) for k in listed] == [
        *((key, f"ML-DSA-{key[1:]}", 1, [1]) for key in LEVELS),
        ("two", "ML-DSA-65", 2, [1, 2]),
    ]


def test_health_reflection_and_http(server):
    check = health_pb2_grpc.HealthStub(server.channel).Check
    for service in ("", "sigmill.v1.Signer"):
        status = check(health_pb2.HealthCheckRequest(service=service)).status
        assert status == health_pb2.HealthCheckResponse.SERVING
    for version in ("v1", "v1alpha"):
        reflect = server.channel.stream_stream(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
            reflection_pb2.ServerReflectionRequest.SerializeToString,
            reflection_pb2.ServerReflectionResponse.FromString,
        )
        questions = [
            {"list_services": ""},
            {"file_containing_symbol": "sigmill.v1.Signer.Sign"},
            {"file_by_filename": "absent"},
        ]
        listed, file, absent = reflect(
            reflection_pb2.ServerReflectionRequest(**q) for q in questions
        )
        assert "sigmill.v1.Signer" in [s.name for s in listed.list_services_response.service]
        assert b"SignLarge" in file.file_descriptor_response.file_descriptor_proto[0]
        assert absent.error_response.error_code == StatusCode.NOT_FOUND.value[0]

    assert (server.get("/healthz"), server.get("/readyz")) == ("ok\n", "ready\n")
    assert re.search(r'sigmill_backend_up\{backend="\w+",device="cpu"\} 1', server.get("/metrics"))
    with pytest.raises(urllib.error.HTTPError, match="404"):
        server.get("/../etc/passwd")


def test_the_simulated_gpu_gives_the_references_bytes(api, serve):
    gpu = serve("--backend", "cuda", program="sigmill-simt")
    reference = serve("--backend", "reference")
    for key in LEVELS:
        request = api.SignBatchRequest(key=key, deterministic=True, items=numbered(api, 33))
        reply = gpu.stub.SignBatch(request)
        assert reply == reference.stub.SignBatch(request)
        assert all(result.signature for result in reply.results)
        signed = [
            api.SignedItem(item=item, signature=reply.results[n - n % 2].signature)
            for n, item in enumerate(request.items)
        ]
        verdicts = gpu.stub.VerifyBatch(api.VerifyBatchRequest(key=key, items=signed)).results
        assert [verdict.valid for verdict in verdicts] == [n % 2 == 0 for n in range(33)]
    assert (gpu.signatures(), reference.signatures()) == ({"cuda": 99}, {"reference": 99})
    labels = 'algorithm="ML-DSA-44",backend="cuda",key="k44"'
    assert f"sigmill_verifications_total{{{labels}}} 33" in gpu.get("/metrics")


def test_the_flags_choose_gpus_and_the_crossover(api, serve):
    flags = ["--gpus", "1", "--gpu-min-batch", 10, "--verify-after-sign"]
    own = serve(*flags, program="sigmill-simt", SIMT_DEVICES="2")
    eventually(lambda: own.metric("gpu_idle_streams") == 2)
    for count in (9, 10):
        own.stub.SignBatch(api.SignBatchRequest(key="k44", items=numbered(api, count)))
    made = own.signatures()
    assert (made.pop("cuda"), list(made.values())) == (10, [9])
    assert re.findall(r'backend_up\{backend="cuda",device="(\d)"\} 1', own.get("/metrics")) == ["1"]


def test_a_server_that_cannot_start_says_why(cli, keys, server, tmp_path):
    free = "127.0.0.1:0"
    for flags, cause in (
        (
            ["--listen", server.address, "--http", free],
            f"gRPC on {server.address}: Address already",
        ),
        (["--listen", free, "--http", server.http], f"HTTP on {server.http}: Address already"),
        (["--listen", "50051", "--http", free], "give HOST:PORT"),
    ):
        assert cause in cli.run("serve", "--keys", keys, *flags, status=2).stderr
    assert "No such file" in cli.run("serve", "--keys", tmp_path / "none", status=2).stderr
    (tmp_path / "cut.v1.pem").write_bytes((keys / "k65.v1.pem").read_bytes()[:60])
    assert (
        "cut.v1.pem: its PEM block is cut" in cli.run("serve", "--keys", tmp_path, status=2).stderr
    )


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_client_that_compresses(api, server, pyca, compression):
    public, how = pyca("k44").public_key(), {"compression": compression}
    for message in (b"", bytes(2**20)):
        item = api.Item(message=message)
        reply = server.stub.Sign(api.SignRequest(key="k44", item=item), **how)
        public.verify(reply.signature, message)
        requests = [api.SignStreamRequest(key="k44", items=[item])] * 2
        first, second = server.stub.SignStream(iter(requests), **how)
        for reply in (first, second):
            public.verify(reply.results[0].signature, message)


def test_verifying_names_the_version_and_outlasts_the_current_one(api, cli, serve, own_keys, pyca):
    signatures = [pyca("two", 1).sign(b"m"), pyca("k65").sign(b"m"), pyca("two", 2).sign(b"m")]
    items = [{}, *({"item": {"message": b"m"}, "signature": each} for each in signatures * 2)]
    server = serve("--keys", own_keys)
    for expected in ([1, 0, 2], [1, 0, 0]):
        results = server.stub.VerifyBatch(api.VerifyBatchRequest(key="two", items=items)).results
        assert [each.key_version for each in results] == [0, *expected * 2]
        assert all(each.valid == bool(each.key_version) for each in results)
        cli.run("key", "disable", "two", "--key-version", 2, "--keys", own_keys)
        server.reload()
