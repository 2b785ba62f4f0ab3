"""SignPacked. The suite of access rules takes it through those."""

import hashlib

import grpc
import pytest
from grpc import StatusCode
from harness import read_records
from harness.pki import bearer, tokens


def pack(api, key, messages, **fields):
    lengths = [len(message) for message in messages]
    return api.SignPackedRequest(key=key, messages=b"".join(messages), lengths=lengths, **fields)


@pytest.mark.parametrize("program", ["sigmill", "sigmill-simt"])
def test_it_gives_the_bytes_of_a_batch_in_order(api, serve, program):
    server = serve(program=program)
    messages = [b"", b"\0", bytes(2**20), *(b"%d" % n * n for n in range(30))]
    terms = {"context": b"c", "deterministic": True}
    keys = [("k44", 1), ("k65", 1), ("two", 2)]
    replies = server.stub.SignPacked(pack(api, key, messages, **terms) for key, _ in keys)
    for (key, version), reply in zip(keys, replies, strict=True):
        items = [api.Item(message=message, context=b"c") for message in messages]
        batch = server.stub.SignBatch(
            api.SignBatchRequest(key=key, deterministic=True, items=items)
        )
        assert reply.signatures == b"".join(result.signature for result in batch.results)
        assert reply.key_version == version


def test_a_long_answer_comes_in_whole_signatures_and_an_empty_one_comes_too(api, serve, pyca):
    messages = [b"%d" % n for n in range(2000)]
    *replies, empty = serve().stub.SignPacked(
        iter([pack(api, "k87", messages), pack(api, "k87", [])])
    )
    assert [len(reply.signatures) / 4627 for reply in replies] == [906, 906, 188]
    assert (empty.signatures, empty.key_version) == (b"", 1)
    signatures = b"".join(reply.signatures for reply in replies)
    for n in (0, 905, 906, 1812, 1999):
        pyca("k87").public_key().verify(signatures[4627 * n : 4627 * (n + 1)], messages[n])


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"messages": b"abc", "lengths": [1, 1]}, "INVALID_ARGUMENT", "add up to 2, but"),
        ({"messages": b"abc"}, "INVALID_ARGUMENT", "add up to 0, but"),
        ({"messages": b"a", "lengths": [2**32 - 1, 2]}, "INVALID_ARGUMENT", "4294967297"),
        ({"lengths": [0], "context": bytes(256)}, "INVALID_ARGUMENT", "the limit is 255"),
        (
            {"messages": bytes(2**20 + 1), "lengths": [0] * 5000 + [2**20 + 1]},
            "INVALID_ARGUMENT",
            "the limit is 1048576",
        ),
        ({"lengths": [0] * (2**18 + 1)}, "RESOURCE_EXHAUSTED", "more than 262144 items"),
    ],
)
def test_a_faulty_request_ends_the_call_and_none_of_it_is_signed(api, serve, fields, code, words):
    server = serve()
    replies = server.stub.SignPacked(
        iter([pack(api, "k44", [b"good"]), api.SignPackedRequest(key="k44", **fields)])
    )
    assert len(next(replies).signatures) == 2420
    with pytest.raises(grpc.RpcError) as failure:
        next(replies)
    assert failure.value.code() == StatusCode[code]
    assert words in failure.value.details()
    assert server.metric("signatures_total") == 1


def test_its_messages_are_in_the_audit_log(api, serve, tmp_path):
    server = serve(
        config=f'[audit]\nfile = "audit"\ndigests = true\n[caller.a]\n{tokens("a")}\nsign = ["*"]'
    )
    messages = [b"one", b"", b"three"]
    list(server.stub.SignPacked(iter([pack(api, "k44", messages)]), **bearer("a")))
    (line,) = [line for line in read_records(tmp_path / "audit") if line.get("method")]
    assert (line["method"], line["caller"], line["count"]) == ("SignPacked", "a", 3)
    assert line["digests"] == [hashlib.sha256(message).hexdigest() for message in messages]
