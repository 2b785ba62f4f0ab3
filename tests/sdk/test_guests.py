"""The C library and its modules in a host: the C++ tests beside this file, and the settings."""

import codecs
import ctypes
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from harness import BIN, LIB, eventually, free_port, is_sanitized, read_records, run
from harness.pki import Pki, tokens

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


def test_a_passphrase(sign, cli, tmp_path):
    (tmp_path / "passphrase").write_text("secret\r\n")
    cli.run("key", "create", "k44", "--keys", tmp_path, env={"SIGMILL_PASSPHRASE": "secret"})
    keys = f"keys={tmp_path}"
    assert sign(keys)()[0] == sign(keys, "passphrase=wrong")()[0] == UNAUTHENTICATED
    assert sign(keys, f"passphrase_file={tmp_path}/passphrase")() == (OK, "")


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
