"""What the HTTP API does with requests that are slow, large or malformed."""

import base64
import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import API, BIN, PORTS, eventually, run, skip_if_sanitized, write_keys
from harness.pki import tokens

START = b"POST /v1/transit/sign/k44 HTTP/1.1\r\nX-Vault-Token: a\r\n"
BODY = b'{"input":""}'


@pytest.fixture
def door(serve):
    config = f'[limits]\nmemory_mib = 256\n[caller.a]\n{tokens("a")}\nsign = ["*"]'
    return serve(*API, config=config)


def connect(door):
    host, port = door.api_address.split(":")
    return socket.create_connection((host, int(port)), timeout=240)


def post(body, headers=b"Connection: close\r\n"):
    return START + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body


def answer(door, request):
    with connect(door) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read().decode()


def test_each_is_refused_with_its_cause(door):
    chunked = START + b"Transfer-Encoding: chunked\r\n\r\n"
    many = json.dumps({"batch_input": [{}] * 4097}).encode()
    cases = [
        (START, 408, "too slowly"),
        (post(BODY)[:-3], 408, "too slowly"),
        (b"\x16\x03\x01 hello\r\n\r\n", 400, "not valid HTTP"),
        (START + b"A: " + b"a" * 20_000, 413, "header has over"),
        (START + b"Content-Length: 99999999999\r\n\r\n", 413, "body has over"),
        (START + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400, "not valid HTTP"),
        (START + b"Transfer-Encoding: gzip\r\n\r\n", 400, "chunked"),
        (chunked + b"zz\r\n", 400, "not valid HTTP"),
        (chunked + b"1100000\r\n" + bytes(17 << 20), 413, "body has over"),
        (post(BODY, b"Content-Encoding: gzip\r\n"), 400, "compressed"),
        (post(BODY, b"Origin: null\r\n"), 403, "web pages"),
        (post(bytes(10 << 20)).replace(b"Token: a", b"Token: b")[:200], 403, "not known"),
        (post(b'{"batch_input":' + b"[" * 100_000), 400, "not valid JSON"),
        (post(b'{"batch_input":[[]]}'), 400, "a list of objects"),
        (post(b'{"a":' * 100_000), 400, "not valid JSON"),
        (post(b'{"input":"","context":{"a":1}}'), 400, "context is not supported"),
        (post(b'{"input":"","input":"YQ=="}'), 400, "appears twice"),
        (post(b'{"input":"\xff"}'), 400, "UTF-8"),
        (post(b"input=YQ=="), 400, "not valid JSON"),
        (post(many), 400, "over 4096 items"),
        (post(BODY).replace(b"POST", b"DELETE"), 405, "not supported"),
        (post(BODY).replace(b"/sign/", b"/encrypt/"), 404, "not a path"),
    ]
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda case: answer(door, case[0]), cases))
    for (request, status, words), reply in zip(cases, replies, strict=True):
        assert (reply[9:12], words in reply) == (str(status), True), (request[:80], reply)
        assert "Cache-Control: no-store" in reply
    assert door.metric("signatures_total") == 0
    eventually(lambda: door.metric("call_memory_bytes") == 0)


def test_pipelined_chunked_and_expected_bodies(door):
    pieces = b"".join(b"1\r\n%c\r\n" % byte for byte in BODY) + b"0\r\n\r\n"
    chunked = START + b"Transfer-Encoding: chunked\r\n\r\n" + pieces
    assert answer(door, post(BODY, b"") + chunked + post(BODY)).count("vault:v1:") == 3
    with connect(door) as connection, connection.makefile("rb") as replies:
        connection.sendall(
            post(BODY, b"Expect: 100-continue\r\nConnection: close\r\n")[: -len(BODY)]
        )
        assert replies.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(BODY)
        assert b"vault:v1:" in replies.read()


def test_large_requests_and_unread_replies_stay_within_the_budget(door):
    skip_if_sanitized()
    unfinished = post(bytes(15 << 20))[:-1]
    batch = post(json.dumps({"batch_input": [{"input": ""}] * 2000}).encode())
    with contextlib.ExitStack() as stack:
        for request in [unfinished] * 30 + [batch] * 60:
            with contextlib.suppress(ConnectionError):
                stack.enter_context(connect(door)).sendall(request)
        eventually(lambda: "vault:v1:" in answer(door, post(BODY)))
        assert door.metric("call_memory_refusals_total") > 0
    assert door.mib() < 256


def test_a_request_that_can_never_fit_is_served_or_refused_for_good(door):
    def batch(key, size):
        items = [{"input": base64.b64encode(bytes(size)).decode()}] * 4096
        return answer(door, post(json.dumps({"batch_input": items}).encode()).replace(b"k44", key))

    assert batch(b"k65", 2000).count("vault:v1:") == 4096
    refused = batch(b"k87", 3000)
    assert (refused[9:12], "split it" in refused, "Retry-After" in refused) == ("413", True, False)


def test_a_call_whose_client_has_gone_is_not_signed(serve):
    config = f'[caller.a]\n{tokens("a")}\nsign = ["*"]'
    server = serve(*API, "--backend", "reference", "--threads", "1", config=config)
    batch = post(json.dumps({"batch_input": [{"input": ""}] * 4000}).encode())
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(connect(server)).sendall(batch)
        eventually(lambda: server.metric("queue_items") > 8000)
    eventually(lambda: server.metric("call_memory_bytes") == 0)
    assert server.metric("calls_total", code="CANCELLED") == 3
    assert server.metric("batch_items_sum") < 8000


def test_large_replies_stay_within_the_budget_and_off_the_serving_threads(api, serve, tmp_path):
    skip_if_sanitized()
    write_keys(tmp_path / "many", [f"k44.v{n}" for n in range(1, 1001)])
    server = serve(*API, "--keys", tmp_path / "many", config="[limits]\nmemory_mib = 256")
    export = b"GET /v1/transit/export/public-key/k44 HTTP/1.1\r\nConnection: close\r\n\r\n"
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(200)]
        for connection in connections:
            connection.sendall(export)
        eventually(lambda: server.metric("calls_total") == 200)
        assert "vault:v1000:" in eventually(lambda: answer(server, post(BODY)))
        assert {each.recv(12)[9:] for each in connections} == {b"200", b"429"}
    assert server.mib() < 256
    eventually(lambda: server.metric("call_memory_bytes") == 0)

    def seconds(name):
        threads = Path(f"/proc/{server.process.pid}/task").iterdir()
        named = [each for each in threads if (each / "comm").read_text().startswith(name)]
        return sum(int((each / "schedstat").read_text().split()[0]) for each in named) / 1e9

    assert seconds("large-replies") > 0
    described = server.stub.DescribeKeys(api.DescribeKeysRequest(key="k44"))
    assert len(described.keys[0].versions) == 1000
    assert len(json.loads(answer(server, export).partition("\r\n\r\n")[2])["data"]["keys"]) == 1000


def test_a_stop_finishes_a_request_and_waits_for_no_idle_client(door):
    with connect(door) as idle, connect(door) as busy:
        for connection in (idle, busy):
            connection.sendall(post(BODY, b""))
            with connection.makefile("rb") as reply:
                assert any(b"vault:v1:" in line for line in reply)
        busy.sendall(post(BODY, b"")[:-1])
        door.terminate()
        assert idle.recv(1) == b""
        busy.sendall(BODY[-1:])
        assert b"vault:v1:" in busy.makefile("rb").read()


def test_it_leaves_loopback_only_with_tls_and_callers(keys, server):
    command = [BIN / "sigmill", "serve", *PORTS, "--keys", keys, "--api", "0.0.0.0:0", "--check"]
    assert "0.0.0.0:0 is not loopback" in run(*command, status=2).stderr
    assert server.api_address is None
