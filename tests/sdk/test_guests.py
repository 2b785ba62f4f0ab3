"""The C library and its modules in a host: the C++ tests beside this file, and the settings."""

import codecs
import ctypes
import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import BIN, LIB, eventually, free_port, is_sanitized, read_records, run
from harness.pki import Pki, Rotation, tokens

OK, BAD_SETTINGS, UNAVAILABLE, UNAUTHENTICATED, KEY_UNUSABLE = 0, 3, 4, 5, 8


@pytest.mark.parametrize("place", ["server", "directory"])
def test_in_a_host(guarded, own_keys, tmp_path, place):
    settings = (
        guarded("--manage-keys").environment if place == "server" else {"SIGMILL_KEYS": own_keys}
    )
    reports = {"ASAN_OPTIONS": f"log_path={tmp_path}/report"}  # the agent has no terminal
    try:
        done = run(BIN / "sigmill-guest-unit-tests", env=settings | reports)
    finally:
        assert [report.read_text() for report in tmp_path.glob("report*")] == []
    assert done.stderr == ""
    listed = run(BIN / "sigmill-guest-unit-tests", "--gtest_list_tests").stdout
    passed = re.findall(r"^\[       OK \]", done.stdout, re.M)
    skipped = re.findall(r"Skipped\n(.*)", done.stdout)
    assert len(passed) + len(skipped) == len(re.findall(r"^  \w", listed, re.M))
    assert ("it needs a server" in skipped) == (place == "directory")
    assert len(skipped) <= 1 + is_sanitized() + (os.geteuid() != 0)


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("libsigmill.so", r"sigmill_\w+@@SIGMILL_1|SIGMILL_1"),
        ("libsigmill-pkcs11.so", "C_GetFunctionList|C_GetInterface|C_GetInterfaceList"),
        ("ossl-modules/sigmill.so", "OSSL_provider_init"),
    ],
)
def test_each_exports_its_own_names_and_brings_no_grpc(file, names):
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", LIB / file).stdout.split()
    assert exported
    assert [name for name in exported if not re.fullmatch(names, name)] == []
    assert not re.search("grpc|protobuf|libssl", run("ldd", LIB / file).stdout)


@pytest.fixture
def sign():
    """Opens a handle, and gives a function that signs with it and gives the status and the text."""
    if is_sanitized():
        pytest.skip("Python cannot load a library that needs a sanitizer")
    library = ctypes.CDLL(LIB / "libsigmill.so")
    library.sigmill_last_error.restype = ctypes.c_char_p
    freed = ExitStack()

    def outcome(status):
        return status, library.sigmill_last_error().decode() if status else ""

    def opened(*settings):
        freed.callback(library.sigmill_close, handle := ctypes.c_void_p())
        listed = (ctypes.c_char_p * (len(settings) + 1))(*map(str.encode, settings))
        if status := library.sigmill_open(listed, ctypes.byref(handle)):
            failure = outcome(status)
            return lambda: failure
        key, message = ctypes.c_void_p(), bytes(40)
        library.sigmill_key_open(handle, b"k44", 0, ctypes.byref(key))
        freed.callback(library.sigmill_key_free, key)
        return lambda: outcome(library.sigmill_sign(key, message, 0, ctypes.c_buffer(5000)))

    with freed:
        yield opened


def test_a_server_that_is_down_a_refused_token_and_a_disabled_key(
    sign, cli, guarded, own_keys, capfd
):
    status, text = sign(f"server=127.0.0.1:{free_port()}", "timeout=0.2")()
    assert (status, "is unavailable" in text) == (UNAVAILABLE, True)
    server = f"server={guarded().address}"
    assert sign(server, "token=wrong")()[0] == UNAUTHENTICATED
    for signer in (sign(server, "token=all"), sign(f"keys={own_keys}")):
        eventually(lambda signer=signer: signer() == (OK, ""))
        cli.run("key", "disable", "k44", "--keys", own_keys)
        eventually(lambda signer=signer: signer()[0] != OK)
        assert (signer()[0], "is disabled" in signer()[1]) == (KEY_UNUSABLE, True)
        cli.run("key", "enable", "k44", "--keys", own_keys)
    assert capfd.readouterr() == ("", "")


def test_concurrent_calls_are_batched(sign, guarded, tmp_path):
    server = guarded(more='[audit]\nfile = "audit"\n')
    signer = sign(f"server={server.address}", "token=all")
    with ThreadPoolExecutor(64) as pool:
        eventually(
            lambda: (
                set(pool.map(lambda _: signer(), range(500))) == {(OK, "")}
                and max(line["count"] for line in read_records(tmp_path / "audit")) > 1
            )
        )


def test_a_call_does_not_wait_for_ever_on_a_stopped_agent(sign, keys, monkeypatch):
    monkeypatch.setenv("MARK", mark := os.urandom(8).hex())
    signer = sign(f"keys={keys}", "timeout=1")

    def is_ours(process):
        with suppress(OSError):
            return mark.encode() in (process / "environ").read_bytes()

    (agent,) = [int(each.name) for each in Path("/proc").glob("[0-9]*") if is_ours(each)]
    os.kill(agent, signal.SIGSTOP)
    try:
        tasks = list(Path(f"/proc/{agent}/task").iterdir())
        eventually(lambda: all(") T " in (task / "stat").read_text() for task in tasks))
        for _ in range(2):  # with a connection, and without
            status, text = signer()
            assert (status, "agent does not answer" in text) == (UNAVAILABLE, True)
    finally:
        os.kill(agent, signal.SIGCONT)
    assert signer() == (OK, "")


def test_a_passphrase_command_has_the_programs_environment(sign, cli, tmp_path, monkeypatch):
    cli.run("key", "create", "k44", "--keys", tmp_path, env={"SIGMILL_PASSPHRASE": "secret"})
    (tmp_path / "word").write_text("secret\n")
    (tmp_path / "tell").write_text('#!/bin/sh\nsleep 3; test -z "$OPENSSL_CONF" && cat ~/word\n')
    (tmp_path / "tell").chmod(0o700)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("OPENSSL_CONF", "/absent")
    assert sign(f"keys={tmp_path}", "passphrase_command=tell")() == (OK, "")


def test_a_passphrase(sign, cli, tmp_path):
    (tmp_path / "passphrase").write_text("secret\r\n")
    cli.run("key", "create", "k44", "--keys", tmp_path, env={"SIGMILL_PASSPHRASE": "secret"})
    keys = f"keys={tmp_path}"
    assert sign(keys)()[0] == sign(keys, "passphrase=wrong")()[0] == UNAUTHENTICATED
    assert sign(keys, f"passphrase_file={tmp_path}/passphrase")() == (OK, "")


@pytest.mark.parametrize("kind", Rotation.KINDS)
def test_a_credential_is_rotated_without_a_restart(sign, serve, pki, kind):
    rotation = Rotation(serve, pki, kind)
    files = [f"{name}={file}" for name, file in rotation.files.items()]
    signer = sign(f"server={rotation.server.address}", "timeout=60", *files)
    rotation.check(lambda: signer() == (OK, ""))


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_file_with_tls_and_paths_from_its_own_folder(
    sign, serve, pki, tmp_path, monkeypatch, start, ending
):
    server = serve(config=f'{Pki.CONFIG}[caller.a]\n{tokens("a")}\nsign = ["*"]\n')
    (tmp_path / "token").write_bytes(start + b"a" + ending)
    lines = {"server": server.address, "tls_ca": "ca.crt", "token_file": "token", "timeout": 60}
    text = [f"{name} = {json.dumps(value)}".encode() for name, value in lines.items()]
    (tmp_path / "client.toml").write_bytes(start + ending.join(text))
    monkeypatch.setenv("SIGMILL_SETTINGS", str(tmp_path / "client.toml"))
    assert sign()() == (OK, "")
    monkeypatch.setenv("SIGMILL_TOKEN", "wrong")
    assert sign()()[0] == UNAUTHENTICATED
    assert sign(f"settings={tmp_path}/client.toml")() == sign("token=a")() == (OK, "")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["settings=/dev/null"], "nothing says where the keys are"),
        (["settings=/absent"], "/absent"),
        (["sever=a:1"], "no setting 'sever'"),
        (["server"], "NAME=VALUE"),
        (["server="], "needs a value"),
        (["server=a:1", "keys=/"], "not both"),
        (["server=a:1", "tls=perhaps"], "true or false"),
        (["server=a:1", "timeout=nan"], "number of seconds"),
        (["server=signer.example:1", "token=a"], "without TLS"),
        (["keys=/absent"], "/absent"),
    ],
)
def test_faulty_settings(sign, settings, words):
    status, text = sign(*settings)()
    assert (status, words in text) == (BAD_SETTINGS, True), text
