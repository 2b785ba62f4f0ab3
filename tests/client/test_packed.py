"""The C++ and Python clients pack a batch where they can, and do as well where they cannot."""

import base64
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import sigmill

MESSAGES = [b"%d" % n for n in range(2100)]


@pytest.fixture
def front(serve):
    """A server behind one that has only the unary methods."""
    servers = []

    def start():
        server = serve()

        def forward(method):
            call = server.channel.unary_unary(f"/sigmill.v1.Signer/{method}")
            return grpc.unary_unary_rpc_method_handler(lambda wire, _: call(wire))

        methods = {method: forward(method) for method in ("SignBatch", "ListKeys")}
        handler = grpc.method_handlers_generic_handler("sigmill.v1.Signer", methods)
        servers.append(grpc.server(ThreadPoolExecutor(8), [handler]))
        port = servers[-1].add_insecure_port("127.0.0.1:0")
        servers[-1].start()
        return f"127.0.0.1:{port}"

    yield start
    for each in servers:
        each.stop(None)


def by_the_command(cli, *where):
    flags = ["--key", "k87", "--context", "c", "--deterministic", "--lines", "-"]
    records = cli.records("sign", *where, *flags, stdin=b"\n".join(MESSAGES))
    return [base64.b64decode(record["signature"]) for record in records]


def test_the_bytes_are_the_same_with_and_without_it(cli, keys, serve, front):
    expected = by_the_command(cli, "--keys", keys)
    server = serve()
    for address in (server.address, front()):
        assert by_the_command(cli, "--server", address) == expected
        with sigmill.Client(address) as client:
            packed = client.sign_packed("k87", MESSAGES, b"c", deterministic=True)
            assert (packed.signatures, packed.key_version) == (b"".join(expected), 1)
            assert (list(packed), packed[-1]) == (expected, expected[-1])
            if address == server.address:
                assert server.metric("calls_total", method="SignBatch", code="OK") == 0
            many = client.sign_many("k87", MESSAGES, b"c", deterministic=True)
            assert [signed.signature for signed in many] == expected


def test_a_rule_still_fails_each_item_by_itself(cli, serve):
    server = serve(config='[key.k44]\ncontext = "pay"')
    flags = ["--server", server.address, "--key", "k44", "--lines", "-"]
    records = cli.records("sign", *flags, stdin=b"x\n" * 40, status=1)
    assert ["pinned to the context" in record["error"] for record in records] == [True] * 40
    with sigmill.Client(server.address) as client, pytest.raises(sigmill.PermissionDenied):
        client.sign_packed("k44", [b"x"] * 40)


def test_python_takes_any_list_of_bytes_and_nothing_else(serve, pyca):
    with sigmill.Client(serve().address) as client:
        assert (len(nothing := client.sign_packed("k44", [])), nothing.signatures) == (0, b"")
        messages = [bytes(2**20 + 1), *[bytearray(200_000)] * 70, memoryview(b"last")]
        for signature, message in zip(
            client.sign_packed("k44", iter(messages)), messages, strict=True
        ):
            pyca("k44").public_key().verify(bytes(signature), bytes(message))
        for wrong in (b"one message", "text", ["text"], [3]):
            with pytest.raises(sigmill.InvalidArgument, match="list of messages"):
                client.sign_packed("k44", wrong)
