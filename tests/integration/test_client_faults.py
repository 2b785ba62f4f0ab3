"""Every client against one scripted server, for the rules in docs/api.md.

A driver takes the address and the client's timeout in milliseconds, and then reads commands. For
each call it prints a line that starts with gRPC's code. Its messages start with 0, 1, 2 and so on.

    sign COUNT BYTES DEADLINE_MS   starts single calls, and does not wait; a deadline of 0 is none
    bulk COUNT                     signs so many messages in one call
    key                            gets the public key
    file PATH                      signs a file
    memory                         prints the bytes in use on the heap
"""

import itertools
import os
import queue
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from grpc import StatusCode as Code
from harness import BIN, LIB, ROOT, eventually, run, write_keys
from harness.pki import Rotation
from harness.scripted import SIGNATURE_BYTES, Fault, Request, ScriptedServer

HERE = Path(__file__).parent
CODES = {code.value[0]: code for code in Code}
CLIENTS = ["cpp", "go", "blocking", "asyncio"]
AWAY = Fault(Code.UNAVAILABLE)


def shed(pushback_ms, largest_batch=None):
    return Fault(Code.RESOURCE_EXHAUSTED, pushback_ms, largest_batch)


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    flags = [f"-I{ROOT}/sdk/cpp/include", f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lsigmill-client"]
    run("c++", "-std=c++20", "-o", folder / "cpp", HERE / "drivers/driver.cc", *flags)
    run("go", "build", "-race", "-o", folder / "go", "./driver", cwd=HERE / "go")
    python = [sys.executable, "-B", HERE / "drivers/driver.py"]
    return {"cpp": [folder / "cpp"], "go": [folder / "go"], "blocking": python, "asyncio": python}


@pytest.fixture
def scripted():
    server = ScriptedServer()
    yield server
    server.server.stop(0).wait()


class Driver:
    def __init__(self, process, command_line):
        self.process, self.command_line, self.lines = process, command_line, queue.Queue()
        threading.Thread(target=lambda: list(map(self.lines.put, process.stdout))).start()

    def start(self, command):
        print(command, file=self.process.stdin, flush=True)

    def number(self):
        self.said = self.lines.get(timeout=120)  # the limit only keeps a broken test from hanging
        return int(self.said.split()[0])

    def outcomes(self, count):
        return [CODES.get(self.number(), self.said) for _ in range(count)]

    def call(self, command):
        if command.startswith("file") and self.command_line:
            words = [*self.command_line, command.removeprefix("file ")]
            done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
            return {0: Code.OK, 3: Code.UNAVAILABLE}.get(done.returncode, done.stderr)
        self.start(command)
        return self.outcomes(1)[0]

    def memory(self):
        self.start("memory")
        return self.number()


@pytest.fixture
def connect(client, launch):
    return partial(launch, client)


@pytest.fixture
def launch(programs, scripted, spawn):
    def start(client, timeout=600, address=scripted.address):
        settings = os.environ | {"PYTHONPATH": ROOT / "sdk/python/src", "GORACE": "halt_on_error=1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = spawn(*programs[client], address, timeout * 1000, client, env=settings, **pipes)
        # Of the C++ client's users, only the command signs files.
        sign = [BIN / "sigmill", "sign", "--key=k", f"--server={address}", f"--timeout={timeout}"]
        return Driver(process, sign if client == "cpp" else None)

    return start


def sparse_file(folder, mib):
    with (folder / "large").open("wb") as file:
        file.truncate(mib << 20)
    return f"file {file.name}"


def occupy(driver, scripted):
    """Has four batches under way, so that further calls wait. It gives what lets them end."""
    scripted.script = Request.hold
    for count in range(1, 5):
        driver.start("sign 1 8 0")
        eventually(lambda count=count: len(scripted.requests) == count)
    return lambda: [request.resumed.set() for request in scripted.requests[:4]]


def sent(scripted, number):
    return [request for request in scripted.requests if number in request.numbers]


# What the server answers before it signs; then the attempts that it sees, and how the call ends.
FAULTS = {
    "away": ([AWAY] * 2, 3, Code.OK),
    "cancelled": ([Fault(Code.CANCELLED)], 2, Code.OK),
    "shed": ([shed(0), shed(30)], 3, Code.OK),
    "shed within the quota": ([shed(1, 1000)], 2, Code.OK),
    "never": ([shed(-1)], 1, Code.RESOURCE_EXHAUSTED),
    "never, within the quota": ([shed(-1, 1000)], 1, Code.RESOURCE_EXHAUSTED),
    "no hint": ([shed(None)], 1, Code.RESOURCE_EXHAUSTED),
    "an unreadable hint": ([shed(None, "many")], 1, Code.RESOURCE_EXHAUSTED),
    "reset": ([Fault(Code.INTERNAL), Fault(Code.UNKNOWN)], 3, Code.OK),
    "reset too often": ([Fault(Code.INTERNAL)] * 6, 6, Code.INTERNAL),
    "the server's own": ([Fault(Code.INTERNAL, server_fault=1)], 1, Code.INTERNAL),
    "invalid": ([Fault(Code.INVALID_ARGUMENT)], 1, Code.INVALID_ARGUMENT),
    "denied": ([Fault(Code.PERMISSION_DENIED)], 1, Code.PERMISSION_DENIED),
    "no token": ([Fault(Code.UNAUTHENTICATED)], 1, Code.UNAUTHENTICATED),
    "no key": ([Fault(Code.NOT_FOUND)], 1, Code.NOT_FOUND),
    "disabled": ([AWAY, Fault(Code.FAILED_PRECONDITION)], 2, Code.FAILED_PRECONDITION),
}
UNPACKING = [
    Code.UNIMPLEMENTED,
    Code.PERMISSION_DENIED,
    Code.INVALID_ARGUMENT,
    Code.RESOURCE_EXHAUSTED,
]


def test_what_is_tried_again(connect, scripted):
    driver = connect()
    assert driver.call("key") == Code.OK
    for command, name in itertools.product(["sign 1 8 0", "key", "bulk 40"], FAULTS):
        faults, attempts, outcome = FAULTS[name]
        if command == "bulk 40" and faults[0].code in UNPACKING:
            continue
        scripted.play(*faults)
        assert (driver.call(command), len(scripted.requests)) == (outcome, attempts), (
            command,
            name,
        )
        assert outcome == Code.OK or "the script's words" in driver.said
        waits = [b.at - a.at for a, b in itertools.pairwise(scripted.requests)]
        for count, (wait, fault) in enumerate(zip(waits, faults, strict=False)):
            assert wait >= max(0.01 * 2**count, (fault.pushback_ms or 0) / 1000) - 0.002, name


def test_a_reply_with_the_wrong_number_of_results(connect, scripted):
    driver, one = connect(), bytes(SIGNATURE_BYTES)
    cases = [("sign 1 8 0", [one] * count) for count in (0, 2)]
    cases += [("bulk 40", each) for each in ([], [one] * 39, [one] * 41, [one[:100]] * 40)]
    for command, signatures in cases:
        scripted.play(signatures)
        assert driver.call(command) in (Code.INTERNAL, Code.DATA_LOSS)
        assert ("wrong number" in driver.said, len(scripted.requests)) == (True, 1)


@pytest.mark.parametrize("code", UNPACKING, ids=lambda code: code.name)
def test_a_refused_packed_call_goes_as_batches_and_so_does_the_next(connect, scripted, code):
    driver = connect()
    scripted.play(Fault(code))
    assert [driver.call("bulk 40"), driver.call("bulk 40")] == [Code.OK] * 2
    first, *rest = scripted.requests
    assert (first.method, {each.method for each in rest}) == ("SignPacked", {"SignBatch"})
    assert not any("sigmill-merged" in each.headers for each in rest)


def test_batches_are_cut_to_the_quota_which_is_remembered(connect, scripted):
    driver = connect()
    scripted.script = lambda request: shed(-1, 7) if len(request.numbers) > 7 else None
    assert driver.call("bulk 100") == Code.OK
    scripted.play()
    driver.start("sign 100 8 0")
    assert (driver.outcomes(100), driver.call("bulk 100")) == ([Code.OK] * 100, Code.OK)
    assert (max(scripted.sizes()), sum(scripted.sizes())) == (7, 200)


def test_batches_shrink_at_a_timeout_and_grow_back(connect, scripted):
    scripted.play(*[Fault(Code.DEADLINE_EXCEEDED)] * 3)
    assert connect().call("bulk 256") == Code.OK
    assert scripted.sizes() == [256, 128, 64, 32, 64, 128, 32]


@pytest.mark.parametrize(("size", "batch"), [(8, 64), (64 << 10, 4)])
def test_calls_wait_behind_four_batches_until_they_fill_one(connect, scripted, size, batch):
    driver = connect()
    resume = occupy(driver, scripted)
    scripted.script = lambda _: None
    driver.start(f"sign 64 {size} 0")
    assert driver.outcomes(batch) == [Code.OK] * batch
    assert scripted.sizes() == [1, 1, 1, 1, batch]
    resume()
    assert driver.outcomes(68 - batch) == [Code.OK] * (68 - batch)
    assert all(request.headers["sigmill-merged"] == "1" for request in scripted.requests)


def test_an_items_error_is_its_own(connect, scripted):
    driver = connect()
    occupy(driver, scripted)
    scripted.script = lambda request: [b"%-8d" % n if n != 9 else b"" for n in request.numbers]
    driver.start("sign 64 8 0")
    outcomes = driver.outcomes(64)
    assert (outcomes.count(Code.OK), outcomes.count(Code.INVALID_ARGUMENT)) == (63, 1)


def test_a_caller_who_leaves_the_queue_is_not_sent(connect, scripted):
    driver = connect()
    resume = occupy(driver, scripted)
    assert driver.call("sign 1 8 20") == Code.DEADLINE_EXCEEDED
    scripted.script = lambda _: None
    resume()
    driver.start("sign 1 8 0")
    assert (driver.outcomes(5), sent(scripted, 4)) == ([Code.OK] * 5, [])


def test_a_caller_who_leaves_a_batch_is_not_sent_again(connect, scripted):
    driver, left = connect(), threading.Event()
    resume = occupy(driver, scripted)
    scripted.script = lambda _: None if left.is_set() else left.wait(120) and AWAY
    driver.start("sign 1 8 300\nsign 64 8 0")
    assert driver.outcomes(1) == [Code.DEADLINE_EXCEEDED]
    left.set()
    resume()
    assert driver.outcomes(68) == [Code.OK] * 68
    assert len(sent(scripted, 4)) <= 1


def test_a_request_ends_when_its_callers_have_left(connect, scripted):
    driver = connect()
    scripted.script = Request.hold
    while not scripted.requests:
        assert driver.call("sign 1 8 100") == Code.DEADLINE_EXCEEDED
    eventually(scripted.requests[0].ended.is_set)


OUTAGES = {"away": lambda _: AWAY, "shed": lambda _: shed(500_000), "frozen": Request.hold}


@pytest.mark.parametrize("outage", OUTAGES)
def test_the_messages_of_callers_who_have_left_are_freed(connect, scripted, outage):
    driver = connect()
    assert driver.call("key") == Code.OK
    scripted.script, before = OUTAGES[outage], driver.memory()
    for _ in range(6):  # 37 MiB in all
        driver.start(f"sign 100 {64 << 10} 20")
        assert driver.outcomes(100) == [Code.DEADLINE_EXCEEDED] * 100
    eventually(lambda: driver.memory() - before < 12 << 20)


class TestGivingUp:
    """These wait for seconds, so they run the clients side by side."""

    @pytest.mark.parametrize("outage", OUTAGES)
    def test_every_call_ends_at_the_timeout(self, launch, scripted, outage):
        scripted.script = (lambda _: shed(1)) if outage == "shed" else OUTAGES[outage]
        drivers = {name: launch(name, 1) for name in CLIENTS}
        for driver in drivers.values():
            driver.start("sign 100 8 0\nbulk 40")
        for name, driver in drivers.items():
            usual = Code.RESOURCE_EXHAUSTED if outage == "shed" and name != "cpp" else AWAY.code
            outcomes = set(driver.outcomes(101))
            # A last attempt may time out before it is shed.
            assert {usual} <= outcomes <= {usual, Code.UNAVAILABLE}, name

    def test_a_server_that_has_never_answered_gets_less(self, launch):
        with socket.socket() as unused, ThreadPoolExecutor() as pool:
            unused.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{unused.getsockname()[1]}"
            outcomes = pool.map(lambda name: launch(name, 600, address).call("sign 1 8 0"), CLIENTS)
            assert list(outcomes) == [Code.UNAVAILABLE] * 4

    @pytest.mark.parametrize(("mib", "pieces"), [(256, 3), (2, None)], ids=["midway", "at its end"])
    def test_an_upload_that_stalls(self, launch, scripted, tmp_path, mib, pieces):
        """The server still answers pings, so only the client's timeout can end the call."""
        scripted.script, scripted.pieces_before_script = Request.hold, pieces
        command = sparse_file(tmp_path, mib)
        with ThreadPoolExecutor() as pool:
            outcomes = pool.map(lambda name: launch(name, 1).call(command), CLIENTS)
            assert list(outcomes) == [Code.UNAVAILABLE] * 4

    def test_a_slow_file_is_no_stall(self, launch, scripted, tmp_path):
        def sign(name):
            os.mkfifo(path := tmp_path / name)
            outcome = pool.submit(launch(name, 4).call, f"file {path}")
            with path.open("wb") as pipe:
                pipe.write(bytes(2 << 20))
                time.sleep(4.5)
            return outcome.result()

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(sign, CLIENTS)) == [Code.OK] * 4
        assert (len(scripted.requests), scripted.uploaded) == (4, 2 << 20)


def test_a_later_attempt_gets_what_is_left_of_the_timeout(connect, scripted):
    driver = connect(timeout=10)
    assert driver.call("key") == Code.OK
    for command in ("sign 1 8 0", "key", "bulk 40"):
        scripted.play(Fault(Code.UNAVAILABLE, pushback_ms=500))
        assert driver.call(command) == Code.OK
        assert scripted.requests[1].timeout < 9.9  # gRPC may add up to 3%


def test_an_upload_starts_again(connect, scripted, tmp_path):
    scripted.play(AWAY, shed(1))
    assert connect().call(sparse_file(tmp_path, 2)) == Code.OK
    assert (len(scripted.requests), scripted.uploaded) == (3, 2 << 20)


@pytest.mark.parametrize("client", CLIENTS[1:])  # the C++ client's is in test_guests.py
@pytest.mark.parametrize("kind", Rotation.KINDS)
def test_a_credential_is_rotated_without_a_restart(connect, serve, pki, monkeypatch, kind):
    write_keys(pki.folder / "keys", ["k.v1"])
    rotation = Rotation(serve, pki, kind, "--keys", pki.folder / "keys")
    for name, file in rotation.files.items():
        monkeypatch.setenv(f"SIGMILL_{name}".upper().replace("SIGMILL_TOKEN", "TOKEN"), str(file))
    driver = connect(address=rotation.server.address)
    rotation.check(lambda: driver.call("key") == Code.OK)


def test_a_list_of_replicas_gives_a_tls_name_without_a_port(connect, pki, monkeypatch):
    monkeypatch.setenv("SIGMILL_TLS_CA", str(pki.ca_file))
    names, context = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _, name, __: names.append(name)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        port = listener.getsockname()[1]
        driver = connect(timeout=1, address=f"localhost:{port},127.0.0.1:{port}")
        pool.submit(driver.call, f"file {__file__}")
        with listener.accept()[0] as connection, pytest.raises(ssl.SSLError):
            context.wrap_socket(connection, server_side=True)
    assert names == ["localhost"]
