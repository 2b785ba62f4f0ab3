"""Keys that are made and changed over the API."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sigmill
from grpc import StatusCode
from harness import eventually, full_disk, read_records, refusal
from harness.load import Load
from sigmill.v1 import keys_pb2, keys_pb2_grpc


@pytest.fixture
def manage(serve, own_keys):
    def start(*arguments, **options):
        server = serve("--keys", own_keys, "--manage-keys", *arguments, **options)
        server.keys = keys_pb2_grpc.KeysStub(server.channel)
        return server

    return start


def signing_version(server, key):
    request = server.api.SignRequest(key=key, item={"message": b""})
    return server.stub.Sign(request).key_version


def test_a_keys_life_under_load_on_two_replicas(api, manage, own_keys, pyca):
    a, b = manage(), manage()
    a.keys.CreateKey(keys_pb2.CreateKeyRequest(key="new", algorithm="ML-DSA-44"))
    assert signing_version(a, "new") == 1
    eventually(lambda: b.metric("key_info", key="new"))
    with Load(api, a.connect, "new") as on_a, Load(api, b.connect, "new") as on_b:
        for version, server in enumerate([a, b, b, a], start=2):
            assert (
                server.keys.RotateKey(keys_pb2.RotateKeyRequest(key="new")).key_version == version
            )
            assert signing_version(server, "new") == version
        on_a.progress(5)
        on_b.progress(5)
        b.keys.DisableKey(keys_pb2.DisableKeyRequest(key="new", key_version=1))
        old = api.SignRequest(key="new", key_version=1, item={"message": b""})
        assert refusal(b.stub.Sign, old)[0] == StatusCode.FAILED_PRECONDITION
        eventually(lambda: a.metric("key_info", key="new", state="disabled"))
        assert on_a.failures == on_b.failures == []
    for version, message, signature in (on_a.samples + on_b.samples)[::50]:
        pyca("new", version, own_keys).public_key().verify(signature, message)

    a.keys.DisableKey(keys_pb2.DisableKeyRequest(key="new"))
    assert "disabled" in refusal(a.stub.Sign, api.SignRequest(key="new", item={"message": b""}))[1]
    a.keys.EnableKey(keys_pb2.EnableKeyRequest(key="new"))
    assert signing_version(a, "new") == 5
    states = [each.state for each in a.keys.GetKey(keys_pb2.GetKeyRequest(key="new")).versions]
    assert states == ["disabled", "enabled", "enabled", "enabled", "current"]


def test_a_request_that_is_sent_again_changes_nothing_more(manage):
    replicas = [manage(), manage()]

    def on_both(method, **fields):
        request = getattr(keys_pb2, f"{method}Request")(key="new", **fields)
        with ThreadPoolExecutor(6) as pool:
            replies = pool.map(lambda server: getattr(server.keys, method)(request), replicas * 3)
            return {(reply.key_version, reply.key.key_version) for reply in replies}

    assert on_both("CreateKey", request_id="1") == {(1, 1)}
    assert on_both("RotateKey", request_id="1") == {(2, 2)}
    assert on_both("RotateKey", request_id="2", stage=True) == {(3, 2)}
    assert on_both("RotateKey", request_id="2", activate=True) == {(3, 3)}
    replicas = [manage()]
    assert on_both("RotateKey", request_id="1") == {(2, 3)}
    again = keys_pb2.CreateKeyRequest(key="new", request_id="2")
    assert refusal(replicas[0].keys.CreateKey, again)[0] == StatusCode.ALREADY_EXISTS


@pytest.mark.parametrize("place", ["directory", "server"])
def test_the_command_line(cli, manage, own_keys, place):
    where = ["--keys", own_keys] if place == "directory" else ["--server", manage().address]

    def key(*words, **options):
        return cli.run("key", *words, *where, **options).stderr

    def age(version):
        (own_keys / f"new.v{version}.created").write_text("2020-01-01T00:00:00Z\r\n")

    assert "ML-DSA-87 key 'new'" in key("create", "new", "--alg", "ML-DSA-87")
    (row,) = cli.records("key", "list", "new", "--json", *where)
    assert abs(datetime.fromisoformat(row["created"]) - datetime.now(UTC)) < timedelta(hours=1)
    due = ["rotate", "new", "--if-older-than", "90d"]
    assert "nothing is due" in key(*due)
    age(1)
    assert "staged ML-DSA-87 version 2" in key(*due, "--stage")
    assert "nothing is due" in key(*due, "--stage")
    assert "nothing is due" in key(*due, "--activate")
    age(2)
    assert "version 2 signs" in key(*due, "--activate")
    assert "it does not sign" in key("disable", "new")
    assert "must not undo" in key(*due, status=2)
    assert "version 2 signs" in key("enable", "new")
    (own_keys / "new.v2.created").unlink()
    assert "staged ML-DSA-87 version 3" in key(*due)
    assert "nothing is due" in key(*due)
    age(3)
    assert "nothing is due" in key(*due, "--activate-after", "9999w")
    assert "activated version 3 of key 'new'; version 3 signs" in key(*due)
    assert "such as 90d" in key("rotate", "new", "--if-older-than", "90", status=2)
    for _ in range(2):
        assert "version 4 signs" in key("rotate", "new", "--request-id", "once")
    again = ["key", "rotate", "new", *where, "--request-id", "once", "--alg", "ML-DSA-44"]
    assert "already made version 4" in cli.refuses(*again)
    listing = ["key", "list", "--json"]
    assert cli.records(*listing, *where) == cli.records(*listing, "--keys", own_keys)


def test_the_python_client_and_a_long_list(manage, server, own_keys):
    for number in range(600):
        shutil.copy(own_keys / "k44.v1.pem", own_keys / f"many{number}.v1.pem")
    with sigmill.Client(manage().address) as client:
        assert len({key.name for key in client.list_keys()}) == 604
        assert client.create_key("new", "ML-DSA-44").key.versions[0].algorithm == "ML-DSA-44"
        assert not client.rotate_key("new", if_older_than=timedelta(days=1)).made
        assert client.rotate_key("new", stage=True).key.key_version == 1
        assert client.rotate_key("new", activate=True).key_version == 2
        assert client.disable_key("new").key.key_version == 0
        client.enable_key("new")
        assert client.sign("new", b"").key_version == client.describe_key("new").key_version == 2
        with pytest.raises(sigmill.KeyExists):
            client.create_key("new")
        for name, algorithm in (("../x", "ML-DSA-44"), ("x", "RSA")):
            with pytest.raises(sigmill.InvalidArgument):
                client.create_key(name, algorithm)
    with sigmill.Client(server.address) as client, pytest.raises(sigmill.Unsupported):
        client.create_key("new")


def test_it_is_off_by_default(cli, server):
    assert "without --manage-keys" in cli.refuses("key", "create", "a", "--server", server.address)
    assert len(cli.records("key", "list", "--json", "--server", server.address)) == 5


def test_a_read_only_directory(manage, own_keys):
    mount = f'mount --bind -o ro {own_keys} {own_keys} && exec "$@"'
    under = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    if os.geteuid() != 0:
        own_keys.chmod(0o500)
        under = []
    elif subprocess.run([*under, "true"], check=False).returncode != 0:
        pytest.skip("root can write anywhere, and may not mount here")
    code, words = refusal(manage(under=under).keys.RotateKey, keys_pb2.RotateKeyRequest(key="k44"))
    assert (code, "read-only key directory" in words) == (StatusCode.FAILED_PRECONDITION, True)


def test_what_stands_in_the_way_of_a_change(manage, own_keys, tmp_path):
    server = manage(config='[audit]\nfile = "audit"\n')
    rotate = keys_pb2.RotateKeyRequest(key="k44")
    lock = os.open(own_keys, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert refusal(server.keys.RotateKey, rotate)[0] == StatusCode.UNAVAILABLE
    os.close(lock)

    (own_keys / "damaged.v1.pem").write_text("?")
    server.keys.RotateKey(rotate)
    assert signing_version(server, "k44") == 2
    lines = [line for line in read_records(tmp_path / "audit") if line.get("method") == "RotateKey"]
    assert [(line.get("change"), line["key_version"]) for line in lines] == [
        (None, 0),
        ("rotate", 2),
    ]

    (tmp_path / "full").symlink_to("/dev/full")
    (tmp_path / "full").replace(tmp_path / "audit")
    assert "no key is changed" in refusal(server.keys.RotateKey, rotate)[1]
    assert server.keys.DisableKey(keys_pb2.DisableKeyRequest(key="k44")).made


def test_no_change_goes_without_a_line(manage, own_keys, tmp_path):
    (log := tmp_path / "audit").write_text(json.dumps({"old": "x" * 100_000}) + "\n")
    server, rotate = (
        manage(config='[audit]\nfile = "audit"\n'),
        keys_pb2.RotateKeyRequest(key="k44"),
    )
    with full_disk(server, log):
        assert refusal(server.keys.RotateKey, rotate)[0] == StatusCode.UNAVAILABLE
    assert not (own_keys / "k44.v2.pem").exists()
    eventually(server.ready)
    server.keys.RotateKey(rotate)
    before, after = (line for line in read_records(log) if "change" in line)
    assert (before["event"], before["key"], after["outcome"]) == ("changing", "k44", "OK")


def test_a_disable_after_a_rekey_derives_no_key(api, cli, manage, own_keys):
    for version in range(3, 25):
        shutil.copy(own_keys / "two.v1.pem", own_keys / f"two.v{version}.pem")
    rekey = ["key", "rekey", "--keys", own_keys, "--new-passphrase-command"]
    cli.run(*rekey, "echo old")
    server = manage(SIGMILL_PASSPHRASE="old")
    cli.run(*rekey, "echo new", env={"SIGMILL_PASSPHRASE": "old"})
    eventually(lambda: "not reloaded" in server.log.read_text())

    # Against one derivation's processor time, so that neither the machine nor its load counts.
    before = time.process_time()
    hashlib.pbkdf2_hmac("sha256", b"old", bytes(16), 600_000)
    derivation, before = time.process_time() - before, server.cpu_seconds()
    reply = server.keys.DisableKey(keys_pb2.DisableKeyRequest(key="two"))
    assert server.cpu_seconds() - before < 8 * derivation
    assert {(each.state, each.algorithm) for each in reply.key.versions} == {
        ("disabled", "ML-DSA-65")
    }
    assert (
        "is disabled"
        in refusal(server.stub.Sign, api.SignRequest(key="two", item={"message": b""}))[1]
    )


def test_new_keys_are_encrypted_as_the_others_are(cli, manage, own_keys):
    cli.run("key", "rekey", "--keys", own_keys, "--new-passphrase-command", "echo p")
    reply = manage(SIGMILL_PASSPHRASE="p").keys.CreateKey(keys_pb2.CreateKeyRequest(key="new"))
    assert reply.key.versions[0].encrypted
    assert "ENCRYPTED" in (own_keys / "new.v1.pem").read_text()
