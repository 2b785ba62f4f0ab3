"""Rotation, encryption at rest, and writers that race or are killed."""

import itertools
import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

from cryptography.hazmat.primitives import serialization
from harness import BIN


def states(cli, folder, *flags):
    listed = cli.records("key", "list", "k", "--keys", folder, "--json", *flags)
    assert [record["key_version"] for record in listed] == list(range(1, len(listed) + 1))
    return [record["state"] for record in listed]


def test_the_life_of_a_key(cli, tmp_path):
    def key(command, *flags, status=0):
        return cli.run("key", command, "k", "--keys", tmp_path, *flags, status=status).stderr

    assert "no key named 'k'" in key("rotate", status=2)
    key("create", "--alg", "ml-dsa-44")
    sign = ["--key", "k", "--keys", tmp_path, "--lines", tmp_path / "format"]
    old = cli.run("sign", *sign).stdout
    key("rotate")
    assert "version 2 signs" in key("rotate", "--stage", "--alg", "ML-DSA-87")
    assert states(cli, tmp_path) == ["enabled", "current", "staged"]
    assert "is staged" in key("rotate", status=2)
    assert "is staged" in cli.refuses("sign", *sign, "--key-version", 3)
    key("rotate", "--activate")
    assert "no staged version" in key("rotate", "--activate", status=2)
    cli.run("verify", *sign, "--signatures", "-", stdin=old)

    key("disable", "--key-version", 1)
    assert "disabled" in cli.run("verify", *sign, "--signatures", "-", stdin=old, status=1).stderr
    assert "it does not sign" in key("disable")
    assert "disabled" in cli.refuses("sign", *sign)
    key("enable")
    assert states(cli, tmp_path) == ["disabled", "enabled", "current"]
    assert "no version 9" in key("disable", "--key-version", 9, status=2)

    table = cli.run("key", "list", "--keys", tmp_path).stdout.decode().splitlines()
    assert [row.split()[2] for row in table] == ["ALGORITHM", "ML-DSA-44", "ML-DSA-44", "ML-DSA-87"]
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("*.pem")} == {0o600}


def test_racing_rotations_each_get_a_version(cli, tmp_path):
    cli.run("key", "create", "k", "--keys", tmp_path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: cli.run("key", "rotate", "k", "--keys", tmp_path), range(8)))
    assert len({r["kid"] for r in cli.records("key", "list", "--keys", tmp_path, "--json")}) == 9


def test_kill_9_at_any_step_of_a_write_leaves_every_key_whole(cli, tmp_path):
    """strace sends the signal as the writer enters its n-th call of each kind, for every n."""
    start, folder = tmp_path / "start", tmp_path / "keys"
    cli.run("key", "create", "k", "--keys", start)
    outcomes = set()
    for call in ("write", "fsync", "link,linkat", "unlink,unlinkat"):
        for n in itertools.count(1):
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(start, folder)
            killer = ["strace", "-qq", "-o", os.devnull, f"--inject={call}:signal=KILL:when={n}"]
            rotate = ["key", "rotate", "k", "--keys", folder]
            environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # it cannot be traced
            done = subprocess.run(
                [*killer, BIN / "sigmill", *rotate, "--stage"],
                env=environment,
                capture_output=True,
                check=False,
            )
            if done.returncode == 0:
                break
            assert done.returncode == -9, done.stderr
            found = states(cli, folder)
            outcomes.add(tuple(found))
            assert (folder / "k.v1.pem").read_bytes() == (start / "k.v1.pem").read_bytes()
            cli.run(*rotate, *(["--activate"] if "staged" in found else []))
            assert states(cli, folder) == ["enabled", "current"]
            assert set(os.listdir(folder)) == {
                "format",
                "k.n2.made",
                *(f"k.v{n}.{kind}" for n in (1, 2) for kind in ("pem", "created")),
            }
    assert outcomes == {("current",), ("current", "staged")}


def test_keys_encrypted_at_rest(api, cli, serve, tmp_path):
    folder, right, wrong = tmp_path / "keys", tmp_path / "right", tmp_path / "wrong"
    right.write_bytes("pass phräse \r\n".encode())
    wrong.write_text("pass phräse")
    environment = {"SIGMILL_PASSPHRASE": "pass phräse "}
    cli.run("key", "create", "k", "--keys", folder, "--passphrase-file", right)
    assert "it is encrypted" in cli.refuses("key", "rotate", "k", "--keys", folder)
    assert "passphrase is wrong" in cli.refuses(
        "key", "create", "j", "--keys", folder, "--passphrase-file", wrong
    )
    assert "it is encrypted" in cli.refuses("serve", "--keys", folder, "--check")
    assert states(cli, folder) == ["current"], "listing needs no passphrase"

    server = serve("--keys", folder, **environment)
    cli.run("key", "rotate", "k", "--keys", folder, env=environment)
    server.reload()
    pem = (folder / "k.v2.pem").read_bytes()
    theirs = serialization.load_pem_private_key(pem, "pass phräse ".encode())
    reply = server.stub.Sign(api.SignRequest(key="k", item=api.Item(message=b"x")))
    theirs.public_key().verify(reply.signature, b"x")
    assert "phräse" not in server.log.read_text()
    parsed = subprocess.run(["openssl", "asn1parse"], input=pem, capture_output=True, check=True)
    for part in (b"PBKDF2", b"hmacWithSHA256", b"aes-256-cbc", b":%06X" % 600_000):
        assert part in parsed.stdout

    out = tmp_path / "exported"
    export = ["key", "export", "k", "--keys", folder, "--passphrase-file", right, "--out", out]
    cli.run(*export, "--encrypt-with", wrong)
    assert "File exists" in cli.refuses(*export)
    cli.run(
        "key", "import", "k", out, "--keys", tmp_path / "plain", "--source-passphrase-file", wrong
    )
    raw = cli.run("key", "export", "k", "--keys", tmp_path / "plain", "--format", "raw").stdout
    assert raw == theirs.private_bytes_raw()
