"""What a server can run with, but its operator did not mean."""

import shutil

import pytest
from harness import refusal
from harness.pki import tokens

CALLER = f"[caller.a]\n{tokens('t')}\n"


def test_each_slip_in_the_configuration_is_named(cli, own_keys, tmp_path):
    file = tmp_path / "sigmill.toml"
    check = ["serve", "--check", "--keys", own_keys, "--config", file]
    file.write_text(CALLER + 'sign = ["k44", "t*"]\nverify = ["*"]')
    said = cli.run(*check).stderr
    assert ("is good" in said, "warning" in said) == (True, False)

    (own_keys / "k44.v1.pem").chmod(0o644)
    own_keys.chmod(0o755)
    for config, warning in (
        ("", "world-readable: k44.v1.pem"),
        (CALLER + 'sign = ["k4"]', "permission on 'k4', but there is no such key"),
        (CALLER + 'verify = ["x*"]', "permission on 'x*', but there is no such key"),
        (CALLER, "caller 'a' has no permission"),
        ('[caller.a]\nsign = ["*"]', "no tokens and no certificates"),
        (f"[caller.a]\n{tokens('t', ', expires = 2001-01-01')}", "expired on 2001-01-01"),
    ):
        file.write_text(config)
        said = cli.run(*check).stderr
        assert (warning in said, "is good" in said) == (True, False), said

    file.write_text('[audit]\nfile = "keys"')
    assert "Is a directory" in cli.refuses(*check)


def test_a_plain_key_among_encrypted_ones(cli, keys, serve, tmp_path):
    folder, secret = ["--keys", tmp_path / "sealed"], {"SIGMILL_PASSPHRASE": "secret"}
    cli.run("key", "create", "sealed", *folder, env=secret)
    lenient = serve(*folder, **secret)
    strict = serve(*folder, config="require_encrypted_keys = true", **secret)

    for command in (["create", "plain"], ["import", "plain", keys / "k44.v1.pem"]):
        assert "so a new key must be too" in cli.refuses("key", *command, *folder)
    shutil.copy(keys / "k44.v1.pem", tmp_path / "sealed/plain.v1.pem")
    assert "so a new key must be too" in cli.refuses("key", "rotate", "plain", *folder)
    for server in (lenient, strict):
        server.reload()
    assert lenient.log.read_text().count("not encrypted, though other keys are: plain.v1.pem") == 1
    assert (lenient.metric("reload_ok", part="keys"), strict.metric("reload_ok", part="keys")) == (
        1,
        0,
    )
    config = ["--config", tmp_path / "sigmill.toml"]
    assert "plain.v1.pem is not encrypted" in cli.refuses("serve", *folder, *config, env=secret)


@pytest.mark.parametrize("table", ["relaese", "Release", "releases", "re-lease", "rleas"])
def test_misspelt_rules_leave_no_key_without_its_own(api, cli, own_keys, serve, tmp_path, table):
    cli.run("key", "create", "release", "--keys", own_keys)
    rules, file = f'[key.{table}]\ncontext = "c"\n', tmp_path / "sigmill.toml"
    server = serve("--keys", own_keys, config=rules)
    check = ["serve", "--check", "--keys", own_keys, "--config", file]
    assert f"no key is named '{table}'" in cli.refuses(*check)
    request = api.SignRequest(key="release", item={"message": b""})
    assert "may be meant for it" in refusal(server.stub.Sign, request)[1]
    assert server.stub.Sign(api.SignRequest(key="two", item=request.item)).signature

    for mended in (rules + "[key.release]", rules + "planned = true"):
        file.write_text(mended)
        server.reload()
        assert server.stub.Sign(request).signature
    assert "is good" in cli.run(*check).stderr
