"""`key backup` and `key restore`, and a server whose directory has gone back."""

import hashlib
import os
import shutil
import threading

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from harness import BIN, doors, eventually, recipes, run
from harness.kills import killed_at_each_step

SECRET = {"SIGMILL_PASSPHRASE": "secret"}
AUDIT = '[audit]\nfile = "audit"\n'


def listing(cli, folder):
    return cli.records("key", "list", "--json", "--keys", folder)


def states(cli, folder):
    return [row["state"] for row in listing(cli, folder) if row["name"] == "k"]


def change(cli, folder, *steps, env=None):
    """A step is such as `rotate --stage`, or `disable 1` for that version, of the key k."""
    for step in steps:
        words = [f"--key-version={word}" if word.isdigit() else word for word in step.split()]
        cli.run("key", words[0], "k", *words[1:], "--keys", folder, env=env)
    return folder


def backup(cli, folder, out):
    cli.run("key", "backup", "--keys", folder, "--out", out, env=SECRET)
    return out


def restore(cli, file, folder, **options):
    return cli.run("key", "restore", file, "--keys", folder, env=SECRET, **options).stderr


EVERY_STATE = (
    "create", "rotate", "rotate", "rotate", "rotate --alg ML-DSA-44", "rotate", "rotate --stage",
    "retire 1", "destroy 1", "retire 2", "disable 3", "destroy 3", "disable 4",
    "disable 5", "enable 5",
)  # fmt: skip


@pytest.mark.parametrize("passphrase", [None, SECRET])
def test_a_restored_directory_is_the_same(cli, tmp_path, passphrase):
    old = change(cli, tmp_path / "old", *EVERY_STATE, env=passphrase)
    for command in ("create", "disable"):
        cli.run("key", command, "other", "--keys", old, env=passphrase)
    (old / "k.v6.crt").write_text("a chain")
    old.chmod(0o500)
    file = backup(cli, old, tmp_path / "backup")
    old.chmod(0o700)
    assert file.stat().st_mode & 0o777 == 0o600
    restore(cli, file, new := tmp_path / "new")
    assert listing(cli, new) == listing(cli, old)
    assert states(cli, new) == [
        "retired",
        "retired",
        "destroyed",
        "disabled",
        "enabled",
        "current",
        "staged",
    ]
    assert sorted(os.listdir(new)) == sorted(os.listdir(old))
    assert (new / "k.v6.crt").read_text() == "a chain"
    sign = ["sign", "--key", "k", "--lines", "-", "--deterministic", "--keys"]
    assert len({cli.run(*sign, each, stdin=b"m", env=SECRET).stdout for each in (old, new)}) == 1
    assert "has all that the backup has" in restore(cli, file, new)


def test_the_format_is_as_documented_and_is_authenticated(cli, tmp_path):
    keys = change(cli, tmp_path / "keys", "create --alg ML-DSA-44", "retire 1")
    data = backup(cli, keys, file := tmp_path / "backup").read_bytes()
    key = hashlib.pbkdf2_hmac("sha256", b"secret", data[17:33], 600_000)
    records = AESGCM(key).decrypt(data[33:45], data[45:], data[:45])
    assert data.startswith(b"sigmill-backup 1\n")
    public = cli.run("key", "public", "k", "--format", "raw", "--keys", keys).stdout
    fields = b"\4\1k\4\x011\4\1\4\4\x3e" + b"1970-01-01T00:00:00Z " * 2
    fields += (keys / "k.v1.retired").read_bytes().strip() + b"\4\x82\x05\x20"
    assert fields + public in records

    def flipped(at):
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    damaged = [
        *((flipped(at), "was changed") for at in (20, 40, 100, len(data) - 1)),
        (data[:-1], "cut short"),
        (data[:30], "cut short"),
        (data + b"\n", "was changed"),
        (data.replace(b"\n", b"\r\n"), "copied as text"),
        (flipped(15), "a newer Sigmill"),
        (b"", "is not what"),
    ]
    for contents, words in damaged:
        file.write_bytes(contents)
        assert words in restore(cli, file, tmp_path / "new", status=2)
    assert not (tmp_path / "new").exists()


def test_passphrases_and_refusals(cli, tmp_path):
    (own := tmp_path / "own").write_text("another\r\n")
    plain, out = change(cli, tmp_path / "plain", "create"), tmp_path / "backup"
    save = ["key", "backup", "--out", out, "--keys"]
    assert "--encrypt-with" in cli.refuses(*save, plain)
    assert "there is no key" in cli.refuses(*save, tmp_path, "--encrypt-with", own)
    secret = change(cli, tmp_path / "secret", "create", env=SECRET)
    assert "it is encrypted" in cli.refuses(*save, secret, "--encrypt-with", own)
    cli.run(*save, secret, "--encrypt-with", own, env=SECRET)
    assert "exists" in cli.refuses(*save, secret, env=SECRET)

    load = ["key", "restore", out, "--keys", tmp_path / "new"]
    assert "--source-passphrase-file" in cli.refuses(*load, env=SECRET)
    load += ["--source-passphrase-file", own]
    assert "were encrypted" in cli.refuses(*load)
    cli.run(*load, env=SECRET)
    assert "the passphrase is wrong" in cli.refuses(*load, env={"SIGMILL_PASSPHRASE": "typo"})

    cli.run("key", "create", "b", "--keys", tmp_path / "b")
    restore(cli, backup(cli, tmp_path / "b", tmp_path / "b.backup"), secret)
    assert all(row["encrypted"] for row in listing(cli, secret))


def test_a_missing_version_keeps_its_number(cli, tmp_path):
    keys = change(cli, tmp_path / "keys", "create", "rotate")
    whole = backup(cli, keys, tmp_path / "whole")
    (keys / "k.v2.pem").unlink()
    save = ["key", "backup", "--keys", keys, "--out", tmp_path / "part"]
    assert "is missing" in cli.run(*save, env=SECRET, status=1).stderr
    restore(cli, tmp_path / "part", new := tmp_path / "new")
    assert states(cli, new) == ["enabled", "missing"]
    restore(cli, whole, new)
    assert states(cli, new) == ["enabled", "current"]


def test_a_merge_goes_forward_in_either_direction(cli, tmp_path):
    old = change(cli, tmp_path / "old", "create", "rotate", "rotate", "rotate --stage")
    steps = ("rotate --activate", "rotate", "retire 1", "disable 2", "disable 3", "destroy 3")
    new = change(cli, shutil.copytree(old, tmp_path / "new"), *steps)
    wanted = listing(cli, new)
    restore(cli, backup(cli, old, tmp_path / "old.backup"), new)
    assert listing(cli, new) == wanted
    said = restore(cli, backup(cli, new, tmp_path / "new.backup"), old)
    assert "version 3 of key 'k': disabled, destroyed" in said
    assert listing(cli, old) == wanted
    assert not (old / "k.v3.pem").exists()
    assert not (new / "k.v3.pem").exists()


def test_a_number_that_stands_for_another_pair(cli, tmp_path):
    a = change(cli, tmp_path / "a", "create")
    b = change(cli, shutil.copytree(a, tmp_path / "b"), "rotate")
    change(cli, a, "rotate", "disable 1", "disable 2", "destroy 2")
    before = sorted(os.listdir(b))
    assert "as version 2 of key 'k';" in restore(cli, backup(cli, a, tmp_path / "1"), b, status=2)
    assert sorted(os.listdir(b)) == before
    (a / "k.v2.pub").unlink()  # as after an earlier release's destroy
    restore(cli, backup(cli, a, tmp_path / "2"), b)
    assert states(cli, b) == ["disabled", "disabled"]


def test_a_backup_among_changes_is_of_one_moment(cli, tmp_path):
    keys = change(cli, tmp_path / "keys", "create")
    steps = [step for n in range(1, 30) for step in ("rotate", f"disable {n}")]
    writer = threading.Thread(target=change, args=(cli, keys, *steps))
    writer.start()
    for number in range(3):
        restore(cli, backup(cli, keys, tmp_path / f"{number}.backup"), tmp_path / str(number))
        *older, newest = states(cli, tmp_path / str(number))
        assert newest == "current"
        assert set(older[:-1]) <= {"disabled"}
    writer.join()


def test_a_kill_at_each_step_of_a_backup(cli, tmp_path):
    keys, seen = change(cli, tmp_path / "start/keys", "create"), set()
    save = ["key", "backup", "--keys", "keys", "--out", "backup"]
    for folder in killed_at_each_step(keys.parent, *save, env=SECRET):
        seen.add((folder / "backup").exists())
        if not (folder / "backup").exists():
            cli.run(*save, cwd=folder, env=SECRET)
        restore(cli, folder / "backup", folder / "new")
        assert listing(cli, folder / "new") == listing(cli, folder / "keys") == listing(cli, keys)
    assert seen == {False, True}


@pytest.mark.parametrize("into", ["new", "older"])
def test_a_kill_at_each_step_of_a_restore(cli, tmp_path, into):
    (start := tmp_path / "start").mkdir()
    keys = change(cli, tmp_path / "keys", "create", "rotate --stage")
    if into == "older":
        shutil.copytree(keys, start / "keys")
    change(
        cli,
        keys,
        "rotate --activate",
        "rotate",
        "rotate --stage",
        "retire 1",
        "destroy 1",
        "disable 2",
        "disable 4",
    )
    file, wanted, kills = backup(cli, keys, tmp_path / "backup"), listing(cli, keys), 0
    for folder in killed_at_each_step(start, "key", "restore", file, "--keys", "keys", env=SECRET):
        kills += 1
        rows = listing(cli, folder / "keys") if (folder / "keys").exists() else []
        signing = {row["key_version"] for row in rows if row["state"] in ("current", "enabled")}
        assert signing <= ({3} if into == "new" else {1, 3})
        restore(cli, file, folder / "keys")
        assert listing(cli, folder / "keys") == wanted
    assert kills > 20


BACK = {
    "version 1 of key 'k' was disabled": ["disable 1"],
    ": key 'k' was disabled": ["disable"],
    "version 2 of key 'k' was retired": ["retire 2"],
    "version 1 of key 'k' was destroyed": ["retire 1", "destroy 1"],
    "version 3 of key 'k' was activated": ["rotate --activate"],
    "version 4 of key 'k' is gone": ["rotate --activate", "rotate"],
}


@pytest.mark.parametrize("words", BACK)
def test_a_server_refuses_a_directory_that_has_gone_back(cli, serve, tmp_path, words):
    old = change(
        cli, tmp_path / "old", "create", "rotate", "disable 1", "enable 1", "rotate --stage"
    )
    keys = shutil.copytree(old, tmp_path / "keys")
    server = serve("--keys", keys, config=AUDIT)
    change(cli, keys, *BACK[words])
    server.reload()
    server.stop()
    start = [
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--config",
        tmp_path / "sigmill.toml",
        "--keys",
        old,
    ]
    for flags in ([], ["--check"], []):
        said = cli.refuses(*start, *flags)
        assert words in said
        assert str(tmp_path / ".audit.keys") in said
    restore(cli, backup(cli, keys, tmp_path / "backup"), old)
    cli.run(*start, "--check")


def test_what_is_meant_is_accepted(cli, serve, tmp_path):
    keys = change(cli, tmp_path / "keys", "create", "rotate", "disable 1")
    serve("--keys", keys, config=AUDIT).stop()
    check = ["serve", "--check", "--config", tmp_path / "sigmill.toml", "--keys", keys]
    (keys / "k.v1.disabled").unlink()
    change(cli, keys, "enable")
    assert "`key enable` if that is meant" in cli.refuses(*check)
    change(cli, keys, "enable 1")
    server = serve("--keys", keys, config=AUDIT)
    for file in keys.glob("k.*"):
        file.unlink()
    server.reload()
    server.stop()
    change(cli, keys, "create")
    serve("--keys", keys, config=AUDIT).stop()

    shutil.rmtree(keys)
    assert "was another key pair" in cli.refuses(*check[:-1], change(cli, keys, "create"))
    (keys / "k.v1.pem").unlink()
    assert "key 'k' is gone" in cli.refuses(*check)
    (tmp_path / ".audit.keys").write_text('{"key":')
    assert "line 1: the record of the keys' states is damaged" in cli.refuses(*check)
    (tmp_path / ".audit.keys").write_text("")
    cli.run(*check)


def test_a_running_server_holds_what_has_gone_back(cli, serve, tmp_path):
    keys = change(cli, tmp_path / "keys", "create", "rotate", "rotate")
    old = shutil.copytree(keys, tmp_path / "old")
    change(cli, keys, "disable 1", "retire 2", "rotate")
    (link := tmp_path / "link").symlink_to(keys)
    server = serve("--keys", link, config=AUDIT)
    change(cli, old, "rotate")
    (tmp_path / "next").symlink_to(old)
    (tmp_path / "next").replace(link)
    eventually(lambda: "version 4 of key 'k' was another key pair" in server.log.read_text())
    eventually(lambda: server.metric("reload_ok", part="keys") == 0)
    for version in (0, 1, 2, 4):
        with pytest.raises(doors.Refused):
            doors.sign(server, None, "k", version, message=b"m")
    assert doors.sign(server, None, "k", 3, message=b"m")


def test_the_procedure_for_losing_the_machine(cli, serve, tmp_path):
    saving, restoring, catching_up = recipes("backups.md", "sh")
    env = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    (old := tmp_path / "old").mkdir()
    (old / "passphrase").write_text("secret\n")
    (old / "backup-passphrase").write_text("another\n")
    config = 'keys = "keyring"\npassphrase_file = "passphrase"\n'
    config += '[audit]\nfile = "audit.jsonl"\nkey = "audit"\n'
    (old / "sigmill.toml").write_text(config)
    keys = ["--keys", old / "keyring"]
    for step in ("create audit", "create release", "rotate release"):
        cli.run("key", *step.split(), *keys, env=SECRET)
    server = serve(*keys, "--config", old / "sigmill.toml")
    (file := tmp_path / "file").write_text("text")
    cli.run("sign", "--key", "release", "--server", server.address, file)
    run("bash", "-ec", saving, cwd=old, env=env)
    for step in ("retire release --key-version 1", "rotate release"):
        cli.run("key", *step.split(), *keys, env=SECRET)
    server.reload()
    eventually(lambda: '"occasion":"time"' in (old / "audit.jsonl").read_text().splitlines()[-1])
    server.kill()

    (new := tmp_path / "new").mkdir()
    (new / "shipped").mkdir()
    (old / "audit.jsonl").rename(new / "shipped/audit.jsonl")
    for name in ("passphrase", "backup-passphrase", "sigmill.toml", "keys.backup", "audit.pem"):
        (old / name).rename(new / name)
    shutil.rmtree(old)
    shown = run("bash", "-ec", restoring, cwd=new, env=env).stdout
    assert '"now":{"state":"retired"' in shown
    assert '"key_version":3,"was":null' in shown
    run("bash", "-ec", catching_up, cwd=new, env=env)
    rows = cli.records("key", "list", "release", "--json", "--keys", new / "keyring")
    assert [row["state"] for row in rows] == ["retired", "enabled", "destroyed", "current"]
    server = serve("--keys", new / "keyring", "--config", new / "sigmill.toml")
    cli.run("verify", "--key", "release", "--server", server.address, file)
    server.stop()
    logs = ["shipped/audit.jsonl", "audit.jsonl", "--public-key", "audit.pem"]
    cli.run("audit", "verify", *logs, cwd=new)
    cli.run("audit", "find", *logs, "--signature", f"{file}.sig", cwd=new)
