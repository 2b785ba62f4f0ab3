"""Rekeying, passphrases from commands, and swap."""

import base64
import os
import resource
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from harness import BIN, eventually, is_sanitized, run


@pytest.fixture
def phrases(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).write_text(f"{name}\n")
    return ["--passphrase-file", tmp_path / "old", "--new-passphrase-file", tmp_path / "new"]


def listing(folder, passphrase):
    """Nothing if the passphrase does not open all of it."""
    command = [BIN / "sigmill", "key", "list", "--keys", folder]
    done = subprocess.run(
        command, env={"SIGMILL_PASSPHRASE": passphrase}, capture_output=True, check=False
    )
    return done.stdout if done.returncode == 0 else None


def test_files_stay_standard_and_share_a_salt(cli, own_keys, pyca, phrases):
    cli.run("key", "disable", "two", "--key-version", "1", "--keys", own_keys)
    (own_keys / "k44.v1.pem").chmod(0o640)
    before = cli.records("key", "list", "--json", "--keys", own_keys)
    cli.run("key", "rekey", "--keys", own_keys, *phrases[2:])
    sealed = {"SIGMILL_PASSPHRASE": "new"}
    after = cli.records("key", "list", "--json", "--keys", own_keys, env=sealed)
    assert after == [row | {"encrypted": True} for row in before]
    assert (own_keys / "k44.v1.pem").stat().st_mode & 0o777 == 0o640
    peer = load_pem_private_key((own_keys / "k87.v1.pem").read_bytes(), b"new")
    assert peer.public_key() == pyca("k87").public_key()

    cli.run("key", "create", "later", "--keys", own_keys, env=sealed)
    ders = [base64.b64decode(file.read_text().split("-----")[2]) for file in own_keys.glob("*.pem")]
    salts, ivs = ({der[start : start + 16] for der in ders} for start in (35, 85))
    assert (len(salts), len(ivs)) == (1, 6)


def test_a_kill_at_any_moment_loses_no_key(cli, tmp_path, phrases):
    first = tmp_path / "first"
    for name in "ab":
        cli.run("key", "create", name, "--keys", first, "--alg", "ML-DSA-44", *phrases[:2])
    whole, opened_by = listing(first, "old"), set()
    moments = [
        ("mkdir", 1),
        ("write", 2),
        ("syncfs", 1),
        *(("rename", n) for n in (1, 2, 3)),
        ("rmdir", 1),
    ]
    for call, number in moments:
        folder = shutil.copytree(first, tmp_path / f"{call}{number}")
        calls = {"mkdir": "/^mkdir", "rename": "/^rename", "rmdir": "/^(rmdir|unlinkat)"}.get(
            call, call
        )
        rekey = ["key", "rekey", "--keys", folder, *phrases]
        kill = ["strace", "-o", os.devnull, "-e", f"inject={calls}:signal=KILL:when={number}"]
        run(*kill, BIN / "sigmill", *rekey, status=-9)
        phrase = "new" if (folder / ".sigmill-rekey").exists() else "old"
        assert listing(folder, phrase) == whole
        opened_by.add(phrase)
        if call == "rename":
            cli.run(*rekey)
            assert listing(folder, "new") == whole
            assert sorted(os.listdir(folder)) == sorted(os.listdir(first))
    assert opened_by == {"old", "new"}


def test_what_rekey_refuses_changes_nothing(cli, own_keys, phrases, tmp_path):
    def refusal(*flags):
        before = {file: file.read_bytes() for file in own_keys.iterdir()}
        words = cli.refuses("key", "rekey", "--keys", own_keys, *flags)
        assert {file: file.read_bytes() for file in own_keys.iterdir()} == before
        return words

    assert "the same each time" in refusal("--new-passphrase-command", "echo $$")
    assert "from a pipe" in refusal("--new-passphrase-file", "-")
    (own_keys / "link.v1.pem").symlink_to("k44.v1.pem")
    assert "is a link" in refusal(*phrases)
    (own_keys / "link.v1.pem").unlink()
    cli.run("key", "create", "z", "--keys", own_keys, env={"SIGMILL_PASSPHRASE": "another"})
    assert "z.v1.pem: the passphrase is wrong" in refusal(*phrases)
    assert "there is no key" in cli.refuses("key", "rekey", "--keys", tmp_path, *phrases)


def test_a_passphrase_from_a_command(cli, serve, own_keys, tmp_path, phrases):
    cli.run("key", "rekey", "--keys", own_keys, "--new-passphrase-command", "printf old")
    sign = ["sign", "--key", "k44", "--keys", own_keys, "--lines", "-", "--passphrase-command"]
    assert len(cli.records(*sign, "cat >/dev/null; echo old", stdin=b"a\nb\n")) == 2
    assert "exited with 3" in cli.refuses(*sign, "echo old; exit 3")
    assert "is empty" in cli.refuses(*sign, "true")
    assert "too large" in cli.refuses(*sign, "yes")

    command = f"echo >>{tmp_path}/runs; cat {tmp_path}/old"
    server = serve("--keys", own_keys, config=f'passphrase_command = "{command}"')
    server.reload()
    assert (tmp_path / "runs").read_text() == "\n"
    cli.run("key", "rekey", "--keys", own_keys, *phrases)
    (tmp_path / "new").replace(tmp_path / "old")
    cli.run("key", "rotate", "k44", "--keys", own_keys, *phrases[:2])
    eventually(lambda: server.metric("key_info", key="k44", version="2"))


def test_memory_is_locked_where_any_amount_may_be(server):
    with open("/proc/self/status") as status:
        exempt = int(status.read().split("CapEff:")[1].split()[0], 16) >> 14 & 1
    unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] == resource.RLIM_INFINITY
    if is_sanitized() or not (unlimited or (exempt and server.metric("memory_locked"))):
        pytest.skip("memory cannot be locked here")
    assert server.metric("memory_locked") == 1
    assert server.mib("VmLck") >= server.mib("RssAnon")


def test_no_key_is_made_under_a_passphrase_that_is_none(cli, tmp_path):
    create = ["key", "create", "a", "--keys", tmp_path, "--passphrase-command"]
    assert "the same each time" in cli.refuses(*create, "echo $$")
    assert "prints JSON" in cli.refuses(*create, "printf '{\\n}'")
    assert not list(tmp_path.glob("*.pem"))


def test_a_schedule_that_cannot_work_fails_before_it_is_due(cli, tmp_path):
    right = {"SIGMILL_PASSPHRASE": "right"}
    cli.run("key", "create", "a", "--keys", tmp_path, env=right)
    rotate = ["key", "rotate", "a", "--keys", tmp_path, "--if-older-than", "90d"]
    cli.run(*rotate, env=right)
    assert "is wrong" in cli.refuses(*rotate, env={"SIGMILL_PASSPHRASE": "wrong"})
    (tmp_path / "a.v1.created").write_text("2999-01-01T00:00:00Z\n")
    assert "in the future" in cli.refuses(*rotate, env=right)
