"""`key retire`, and public keys without the passphrase."""

import json
import os

import pytest
from harness import API, BIN, doors, eventually, recipes, run
from harness.kills import killed_at_each_step

SECRET = {"SIGMILL_PASSPHRASE": "secret"}


def states(cli, folder, name="two"):
    return [row["state"] for row in cli.records("key", "list", name, "--json", "--keys", folder)]


def test_a_retired_version_verifies_and_never_signs(cli, own_keys, tmp_path):
    key, first = ["two", "--keys", own_keys], ["--key-version", 1]
    (file := tmp_path / "file").write_text("text")
    cli.run("sign", file, "--key", *key, *first)
    bundle = cli.run("key", "public", *key, "--all").stdout

    def check():
        assert states(cli, own_keys) == ["retired", "current"]
        assert "version 1 of key 'two' is retired" in cli.refuses(
            "sign", file, "--key", *key, *first
        )
        cli.run("verify", file, "--key", *key)
        assert cli.run("key", "public", *key, "--all").stdout == bundle

    assert "retire or disable it first" in cli.refuses("key", "destroy", *key, *first)
    assert "--key-version" in cli.refuses("key", "retire", *key)
    for change in ("retire", "retire", "enable", "destroy", "destroy", "retire"):
        cli.run("key", change, *key, *first)
        check()
    assert not (own_keys / "two.v1.pem").exists()
    assert cli.records("key", "list", *key, "--json")[0]["destroyed"]
    assert "is destroyed" in cli.refuses("key", "export", *key, *first)
    cli.run("key", "disable", *key, *first)
    cli.run("verify", file, "--key", *key, status=1)
    cli.run("key", "enable", *key, *first)
    cli.run("key", "rekey", *key[1:], "--new-passphrase-command", "echo secret")
    key += ["--passphrase-command", "echo secret"]
    check()


def test_no_older_version_takes_over_from_a_retired_one(cli, own_keys):
    key, second = ["two", "--keys", own_keys], ["--key-version", 2]
    assert "it does not sign" in cli.run("key", "retire", *key, *second).stderr
    assert "a schedule must not" in cli.refuses("key", "rotate", *key, "--if-older-than", "1s")
    for change, state in (("disable", "disabled"), ("enable", "retired"), ("destroy", "retired")):
        cli.run("key", change, *key, *second)
        assert states(cli, own_keys) == ["enabled", state]
        assert state in cli.refuses("sign", "--lines", "-", "--key", *key, stdin=b"a")
    cli.run("key", "rotate", *key, "--stage")
    assert "has signed nothing" in cli.refuses("key", "retire", *key, "--key-version", 3)
    cli.run("key", "rotate", *key, "--activate")
    assert states(cli, own_keys) == ["enabled", "retired", "current"]


def is_guarded(folder, version):
    """Against earlier releases, which go by these two marks."""
    return any((folder / f"two.v{version}.{mark}").exists() for mark in ("staged", "disabled"))


@pytest.mark.parametrize("version", [1, 2])
def test_a_kill_at_each_step_of_a_retirement_and_of_what_follows(cli, own_keys, version):
    which = ["two", "--key-version", version]
    for change in ("retire", "disable", "enable", "destroy"):
        before, seen = states(cli, own_keys), set()
        for folder in killed_at_each_step(own_keys, "key", change, *which, "--keys", "."):
            seen.add(tuple(now := states(cli, folder)))
            assert is_guarded(folder, version) == (now[version - 1] in ("retired", "disabled"))
            cli.run("key", change, *which, "--keys", folder)
            after = states(cli, folder)
        cli.run("key", change, *which, "--keys", own_keys)
        assert states(cli, own_keys) == after
        assert seen == {tuple(before), tuple(after)}
    assert after[version - 1] == "retired"


def test_every_door_of_a_server_that_retires(cli, guarded, own_keys):
    server = guarded("--manage-keys", "--kms", *API)
    signature = doors.sign(server, "all", "two", 1, message=b"m")
    jwks = server.get("/.well-known/jwks.json")
    first = ["two", "--key-version", 1]
    cli.run("key", "retire", *first, env=server.environment)
    for destroyed in (False, True):
        for door in doors.SIGNING.values():
            with pytest.raises(doors.Refused) as refused:
                door(server, "all", "two", 1, message=b"m")
            assert "is retired" in refused.value.words
        for door in doors.VERIFYING.values():
            assert door(server, "all", "two", 1, item={"message": b"m"}, signature=signature)
        for door in doors.PUBLIC_KEY.values():
            assert door(server, "all", "two", 1)
        assert server.get("/.well-known/jwks.json") == jwks
        row = cli.records("key", "list", "two", "--json", env=server.environment)[0]
        assert (row["state"], row["destroyed"]) == ("retired", destroyed)
        assert server.metric("key_info", key="two", state="retired") == 1
        cli.run("key", "destroy", *first, "--keys", own_keys)
        server.reload()


def test_a_retirement_holds_while_the_keys_do_not_reload(cli, serve, own_keys):
    server = serve("--keys", own_keys)
    (own_keys / "broken.v1.pem").write_text("no key")
    cli.run("key", "retire", "two", "--key-version", 1, "--keys", own_keys)
    eventually(lambda: server.metric("key_info", key="two", state="retired"))


def test_public_keys_need_no_passphrase(cli, tmp_path):
    key = ["k", "--keys", tmp_path]
    for change in ("create", "rotate"):
        cli.run("key", change, *key, env=SECRET)
    commands = (["public"], ["public", "--format", "jwks"], ["list", "--json"])
    wanted = [cli.run("key", *command, *key, env=SECRET).stdout for command in commands]
    assert json.loads(wanted[2].splitlines()[0])["kid"]

    def check():
        assert [cli.run("key", *command, *key).stdout for command in commands] == wanted

    check()
    for file in tmp_path.glob("k.v?.p*"):
        file.write_text("\ufeff" + file.read_text(), newline="\r\n")
    check()
    (tmp_path / "k.v1.pub").unlink()
    assert "key rekey" in cli.refuses("key", "public", *key, "--all")
    cli.run("key", "retire", *key, "--key-version", 1)
    assert "passphrase" in cli.refuses("key", "destroy", *key, "--key-version", 1)
    cli.run("key", "rekey", *key[1:], "--new-passphrase-command", "echo secret", env=SECRET)
    cli.run("key", "destroy", *key, "--key-version", 1)
    assert cli.run("key", *commands[1], *key).stdout == wanted[1]


def test_a_public_file_that_is_stale_or_false(cli, tmp_path):
    for name in "ab":
        cli.run("key", "create", name, "--keys", tmp_path, env=SECRET)
    own, other = ((tmp_path / f"{name}.v1.pub").read_text() for name in "ab")
    (tmp_path / "a.v1.pub").write_text(other)
    assert "it is encrypted" in cli.refuses("key", "public", "a", "--keys", tmp_path)
    (tmp_path / "a.v1.pub").write_text(own.split("\n")[0] + other[other.index("\n") :])
    for command in (["serve", "--check"], ["key", "public", "a"]):
        assert "a.v1.pub is not the public key of" in cli.refuses(
            *command, "--keys", tmp_path, env=SECRET
        )


def test_the_recipe_for_an_hsm(serve, tmp_path):
    (tmp_path / "tokens").mkdir()
    (tmp_path / "softhsm").write_text(f"directories.tokendir = {tmp_path}/tokens\n")
    hsm = {"SOFTHSM2_CONF": str(tmp_path / "softhsm"), "HSM_PIN": "1234", "HSM_SO_PIN": "5678"}
    env = hsm | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    (recipe,) = (block for block in recipes("keys.md", "sh") if "softhsm" in block)
    run("bash", "-eo", "pipefail", "-c", recipe, cwd=tmp_path, env=env)
    assert "ENCRYPTED" in (tmp_path / "keyring/release.v1.pem").read_text()
    flags = ["--keys", tmp_path / "keyring", "--config", tmp_path / "sigmill.toml"]
    assert doors.sign(serve(*flags, **hsm), None, "release", 1, message=b"m")
    refused = run("sigmill", "serve", "--check", *flags, env=env | {"HSM_PIN": "0000"}, status=2)
    assert "the passphrase command has exited" in refused.stderr
