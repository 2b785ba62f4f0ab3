"""The Python client, against real servers."""

import asyncio
import io
import itertools
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import sigmill
from grpc import StatusCode
from harness import ROOT, eventually, free_port, read_records, run, write_keys
from harness.pki import Pki, tokens
from harness.scripted import Fault, ScriptedServer
from sigmill._config import Config
from sigmill._connection import ChannelPool

AUDIT = '[audit]\nfile = "audit"\n'
MESSAGES = [b"%d" % n for n in range(700)]


@pytest.fixture
def client(server):
    with sigmill.Client(server.address) as opened:
        yield opened


@pytest.fixture
def check(pyca):
    def each(messages, results, context=b""):
        public = pyca("k44").public_key()
        for message, signed in zip(messages, results, strict=True):
            public.verify(signed.signature, message, context)

    return each


class Pipe(io.RawIOBase):
    """It cannot seek, and gives less than it is asked for."""

    def __init__(self, contents, then=None):
        self.left, self.then = contents, then

    def read(self, _):
        piece, self.left = self.left[:70001], self.left[70001:]
        if not piece and self.then:
            raise self.then
        return piece


def test_threads_share_batches_but_not_faults(guarded, check, tmp_path):
    server = guarded(more=AUDIT + '[key.k44]\ncontext = "c"\n')
    with sigmill.Client(server.address, token="all") as client, ThreadPoolExecutor(64) as pool:
        denied = [pool.submit(client.sign, "k44", b"", b"other") for _ in range(5)]
        check(MESSAGES, pool.map(lambda m: client.sign("k44", m, b"c"), MESSAGES), b"c")
    assert all(isinstance(each.exception(), sigmill.PermissionDenied) for each in denied)
    assert max(line["count"] for line in read_records(tmp_path / "audit")) > 1


def test_tasks_share_batches_and_the_client_outlives_a_loop(serve, check, tmp_path):
    client = sigmill.aio.Client(serve(config=AUDIT).address)

    async def sign_all():
        return await asyncio.gather(*(client.sign("k44", message) for message in MESSAGES))

    async def leave_some():
        tasks = [asyncio.create_task(client.sign("k44", b"")) for _ in range(8)]
        await asyncio.sleep(0)
        return tasks

    check(MESSAGES, asyncio.run(sign_all()))
    assert len(read_records(tmp_path / "audit")) < 20
    asyncio.run(leave_some())
    check(MESSAGES, asyncio.run(sign_all()))
    asyncio.run(client.close())


def test_sign_many_is_lazy_and_copies_a_buffer_that_is_used_again(client, check):
    counter, buffer = itertools.count(), bytearray()

    def endless():
        for number in counter:
            buffer[:] = b"%d" % number
            yield buffer

    check(MESSAGES, itertools.islice(client.sign_many("k44", endless()), len(MESSAGES)))
    assert next(counter) < len(MESSAGES) + 2400
    large = (bytes(2**20) for _ in counter)
    before = next(counter)
    next(client.sign_many("k44", large))
    assert next(counter) - before < 24


@pytest.mark.parametrize("fault", [KeyError, sigmill.InvalidArgument])
@pytest.mark.parametrize("kind", ["blocking", "asyncio"])
def test_a_failure_of_sign_many_comes_after_the_results_before_it(server, check, kind, fault):
    def source():
        yield from MESSAGES
        yield {}["absent"] if fault is KeyError else "text"

    async def gather():
        async with sigmill.aio.Client(server.address) as client:
            async for signed in client.sign_many("k44", source()):
                results.append(signed)

    results = []
    with sigmill.Client(server.address) as client, pytest.raises(fault):
        asyncio.run(gather()) if kind == "asyncio" else results.extend(
            client.sign_many("k44", source())
        )
    check(MESSAGES, results)


def test_an_async_source_may_wait_for_its_own_results(server, check):
    async def converse():
        questions = asyncio.Queue()

        async def source():
            while (question := await questions.get()) is not None:
                yield question

        async with sigmill.aio.Client(server.address) as client:
            answers = client.sign_many("k44", source())
            for message in MESSAGES[:3]:
                questions.put_nowait(message)
                check([message], [await anext(answers)])
            await answers.aclose()

    asyncio.run(converse())


@pytest.mark.parametrize("token", ["all", "sign"])
def test_a_message_of_any_size_from_anywhere(guarded, check, tmp_path, token):
    server = guarded(more=AUDIT)
    with sigmill.Client(server.address, token=token) as client:
        for size in (0, 2**20, 2**20 + 1, 3 * 2**20):
            message, file = os.urandom(size), tmp_path / "file"
            file.write_bytes(b"skipped" + message)
            with file.open("rb") as opened:
                opened.read(7)
                forms = [message, memoryview(message), opened, Pipe(message)]
                check([message] * 4, client.sign_many("k44", forms, b"c"), b"c")
        with pytest.raises(OSError, match="torn"):
            client.sign("k44", Pipe(message, OSError("torn")))
        with file.open() as text, pytest.raises((sigmill.InvalidArgument, UnicodeDecodeError)):
            client.sign("k44", text)
    assert ("SignLarge" in (tmp_path / "audit").read_text()) == (token == "sign")


@pytest.mark.parametrize("message", [b"small", bytes(2**21)], ids=len)
def test_any_enabled_version_verifies(client, message):
    signed = client.sign("two", message, key_version=1)
    assert (signed.key_version, client.public_key("two").key_version) == (1, 2)
    assert client.verify("two", message, signed.signature) is True
    assert client.verify("two", io.BytesIO(message), signed.signature) is True
    assert client.verify("two", message, signed.signature, key_version=2) is False
    assert client.verify("two", message, signed.signature, b"context") is False
    assert client.verify("two", message, b"") is False


def test_a_quota_cuts_the_batches_and_is_waited_for(serve, check):
    config = f'[caller.a]\n{tokens("a")}\nsign = ["*"]\nsignatures_per_second = 1000\nburst = 40\n'
    with sigmill.Client(serve(config=config).address, token="a") as client:
        check(MESSAGES, client.sign_many("k44", MESSAGES))


def test_a_restart_is_waited_for_and_a_deadline_is_not(guarded, check):
    server = guarded()
    with sigmill.Client(server.address, token="sign") as client, ThreadPoolExecutor() as pool:
        client.sign("k44", b"")
        server.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        with pytest.raises(sigmill.DeadlineExceeded):
            client.sign("k44", b"", timeout=0.05)
        waiting = [pool.submit(client.sign, "k44", m) for m in (b"small", bytes(2**21))]
        server.kill()
        guarded()
        check([b"small", bytes(2**21)], [each.result() for each in waiting])


def test_closing_fails_the_calls_under_way_and_ends_their_waits():
    scripted = ScriptedServer()
    scripted.script = lambda _: Fault(StatusCode.RESOURCE_EXHAUSTED, pushback_ms=600_000)
    client = sigmill.Client(scripted.address)
    with ThreadPoolExecutor(9) as pool:
        calls = [pool.submit(client.sign, "k", b"0") for _ in range(8)]
        calls.append(pool.submit(client.public_key, "k"))
        eventually(lambda: len({request.method for request in scripted.requests}) == 2)
        threading.Thread(target=client.close, daemon=True).start()
        assert {str(call.exception(240)) for call in calls} == {"the client is closed"}
    scripted.server.stop(0)


@pytest.mark.parametrize(("rate", "wanted"), [(100_000, 1), (500_000, 3), (9_000_000, 8)])
def test_connections_grow_with_the_rate(rate, wanted):
    pool = ChannelPool(Config.of("127.0.0.1:1", {}))  # no channel connects before its first call
    for ms in range(1, 1000):
        pool.note_signed(rate // 1000, ms / 1000)
    assert len({pool.next() for _ in range(100)}) == wanted


def test_a_file_is_not_read_for_a_caller_who_has_left(server):
    reading, resumed, reads = threading.Event(), threading.Event(), itertools.count()

    class Long(io.RawIOBase):
        def read(self, size):
            if (count := next(reads)) == 10:
                reading.set()
                resumed.wait()
            return bytes(size if count < 100 else 0)

    async def leave():
        async with sigmill.aio.Client(server.address) as client:
            call = asyncio.create_task(client.sign("k44", Long()))
            await asyncio.to_thread(reading.wait)
            call.cancel()
            await asyncio.wait([call])
            resumed.set()

    asyncio.run(leave())  # which waits for the thread that reads
    assert next(reads) == 11


def test_each_failure_says_what_to_do(cli, guarded, own_keys):
    cli.run("key", "disable", "k65", "--keys", own_keys)
    address = guarded().address
    for options, key, kind, words in [
        ({}, "k44", sigmill.Unauthenticated, "SIGMILL_TOKEN"),
        ({"token": "all"}, "absent", sigmill.KeyNotFound, "key list"),
        ({"token": "all"}, "k65", sigmill.KeyUnusable, "is disabled"),
        ({"token": "sign"}, "k44", sigmill.PermissionDenied, "permissions"),
        ({"tls": True, "timeout": 0.2}, "k44", sigmill.Unavailable, "agree on TLS"),
    ]:
        with sigmill.Client(address, **options) as client, pytest.raises(kind, match=words):
            client.verify(key, b"", b"")


@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        (None, {}, "SIGMILL_SERVER"),
        ("http://localhost:1", {}, "HOST:PORT"),
        ("signer.example:1", {"token": "a"}, "without TLS"),
        ("localhost:1", {"token": "a b"}, "a space"),
        ("localhost:1", {"tls_ca": "/absent"}, "cannot read tls_ca"),
        ("localhost:1", {"tls_ca": ROOT / "LICENSE"}, "not in PEM"),
    ],
)
def test_faulty_settings(address, options, words):
    with pytest.raises(sigmill.InvalidArgument, match=words):
        sigmill.Client(address, **options)


def test_replicas_a_socket_and_a_client_certificate(serve, pki, check, tmp_path):
    server = serve(config=f'{Pki.CONFIG}[caller.a]\ncertificates = ["a.example"]\nsign = ["*"]\n')
    certificate, key = pki.root.issue("a.example").write(tmp_path / "client")
    tls = {"tls_ca": pki.root.pem, "tls_cert": certificate, "tls_key": str(key)}
    local = serve("--listen", f"unix:{tmp_path}/s").address
    for address, options in ((f"127.0.0.1:{free_port()},{server.address}", tls), (local, {})):
        with sigmill.Client(address, **options) as client:
            check([b""], [client.sign("k44", b"")])


def test_a_client_that_was_made_before_a_fork_and_is_never_closed(server):
    script = """if True:
        import os, sigmill
        client = sigmill.Client()
        child = os.fork()
        print(client.sign("k44", b"").key_version, end="", flush=True)
        if child:
            assert os.wait()[1] == 0
    """
    settings = {"SIGMILL_SERVER": server.address, "PYTHONPATH": ROOT / "sdk/python/src"}
    assert run(sys.executable, "-Bc", script, env=settings).stdout == "11"


@pytest.mark.parametrize("size", [300_000, 3 << 20])
def test_a_file_that_changes_while_it_is_read(client, check, tmp_path, size):
    class Shrinking(io.FileIO):
        def read(self, count):
            if self.tell() > size // 2:
                os.truncate(self.name, 10)
            return super().read(count)

    with (tmp_path / "file").open("w+b") as file:
        file.write(bytes(size))
        file.seek(0)
        check([bytes(size)], [client.sign("k44", file)])
    with Shrinking(file.name) as file, pytest.raises(sigmill.InvalidArgument, match="has changed"):
        client.sign("k44", file)


def test_a_large_message_is_hashed_only_for_the_versions_that_it_needs(cli, serve, tmp_path):
    write_keys(tmp_path / "many", [f"k.v{n}" for n in range(1, 101)])
    server, file = serve("--keys", tmp_path / "many"), tmp_path / "m"
    file.write_bytes(message := bytes(2 << 20))

    def fetched(verify):
        before = server.metric("calls_total", method="GetPublicKey")
        assert verify()
        return server.metric("calls_total", method="GetPublicKey") - before

    with sigmill.Client(server.address) as client:
        for version in (100, 98):
            signature = client.sign("k", message, key_version=version).signature
            file.with_suffix(".sig").write_bytes(signature)
            command = partial(cli.run, "verify", "--key", "k", "--server", server.address, file)
            python = partial(client.verify, "k", message, signature)
            assert fetched(command) == fetched(python) == 101 - version
