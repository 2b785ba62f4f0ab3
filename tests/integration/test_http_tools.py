"""The recipes of docs/http.md, with curl, the vault command and boto3."""

import json
import re
import sys

import pytest
from harness import API, TOOLS, recipes, run, web
from harness.pki import tokens


@pytest.fixture
def follow(cli, serve, own_keys, tmp_path):
    cli.run("key", "create", "release", "--keys", own_keys)
    grants = "".join(f'{name} = ["*"]\n' for name in ("sign", "verify", "public_key", "manage"))
    config = f"[caller.a]\n{tokens('a')}\n{web.access_key(tmp_path, 'a')}\n{grants}"
    config += f"[caller.old]\n{tokens('old', ', expires = 2001-01-01')}\n{grants}"
    address = serve(*API, "--keys", own_keys, "--manage-keys", config=config).api_address

    def script(program, text, token="a", status=0):
        settings = {"PATH": f"{TOOLS}/vault/bin:/usr/bin:/bin", "HOME": tmp_path, "TOKEN": token}
        settings |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "aa"}
        settings |= {"AWS_EC2_METADATA_DISABLED": "true"}
        return run(*program, text.replace("127.0.0.1:8200", address), env=settings, status=status)

    return script


def test_curl(follow, pyca, own_keys):
    reply = json.loads(follow(["sh", "-ec"], recipes("http.md", "sh")[1]).stdout)
    pyca("release", 1, own_keys).public_key().verify(web.raw(reply["data"]["signature"]), b"hello")


def test_the_vault_command(follow, pyca, own_keys):
    recipe = recipes("http.md", "sh")[2]
    told = follow(["sh", "-ec"], recipe + "echo $signature").stdout
    assert re.search(r"^valid +true$", told, re.M)
    assert re.search(r"^latest_version +2$", told, re.M)
    assert "\nnightly\n" in told
    pyca("nightly", 2, own_keys).public_key().verify(web.raw(told.split()[-1]), b"hello")
    for token in ("wrong", "old", ""):
        assert "Code: 403" in follow(["sh", "-ec"], recipe, token, status=2).stderr


def test_boto3(follow, pyca, own_keys):
    told = follow(
        [sys.executable, "-c"], recipes("http.md", "python")[0] + "print(signature.hex())"
    )
    pyca("release", 1, own_keys).public_key().verify(bytes.fromhex(told.stdout), b"hello")


def test_the_vault_command_logs_in_and_asks_for_the_status(follow):
    script = "export VAULT_ADDR=http://127.0.0.1:8200; vault status; vault login $TOKEN\n"
    said = follow(["sh", "-ec"], script + "vault token lookup; vault list pq/keys").stdout
    for line in ("Sealed +false", "display_name +a", "release"):
        assert re.search(f"^{line}$", said, re.M)
