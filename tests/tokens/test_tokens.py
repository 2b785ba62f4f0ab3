"""Tokens from Java and Node, and many of them under other people's verifiers."""

import asyncio
import json
import os
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
import sigmill
from harness import API, ROOT, http_get, run
from harness.pki import tokens
from jwcrypto import jwk, jwt

ISSUER = "https://login.example.org"
CONFIG = f"""
[caller.login]
{tokens("login")}
sign_jwt = ["k65"]
public_key = ["k65"]
manage = ["k65"]
[key.k65]
jwks = true
jwt_issuer = "{ISSUER}"
jwt_lifetime_seconds = 3600
"""


@pytest.fixture
def server(serve, own_keys):
    running = serve(*API, "--keys", own_keys, "--manage-keys", config=CONFIG)
    running.jwks = f"http://{running.api_address}/.well-known/jwks.json"
    running.environment = os.environ | {"SIGMILL_SERVER": running.address, "SIGMILL_TOKEN": "login"}
    return running


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples/node", tmp_path_factory.mktemp("node") / "example")
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder, env=os.environ)
    shutil.copy(Path(__file__).with_name("verify.js"), folder)
    return folder


def test_the_node_example(server, node):
    words = ["node", "tokens.js", ROOT / "proto/sigmill/v1/signer.proto", "k65", server.jwks]
    assert run(*words, cwd=node, env=server.environment).stdout == "valid: ada\nvalid: bob\n"


def test_the_java_example(server, tmp_path):
    folder = shutil.copytree(ROOT / "examples/java", tmp_path / "example")
    words = [
        "mvn",
        "--quiet",
        "compile",
        "exec:java",
        "-Dexec.args=k65",
        f"-Dsigmill.protos={ROOT}/proto",
    ]
    assert run(*words, cwd=folder, env=server.environment).stdout.count('valid: {"iss"') == 2


def test_100_000_tokens_across_a_staged_rotation(server, node, spawn):
    """Each verifier has the keys once, from while the new version was staged."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jose = spawn("node", "verify.js", server.jwks, cwd=node, **pipes)
    kids = Counter()

    async def issue():
        async with sigmill.aio.Client(server.address, token="login") as client:
            await client.rotate_key("k65", stage=True)
            published = jwk.JWKSet.from_json(http_get(server.jwks))
            for thousand in range(100):
                claims = {"iss": ISSUER, "exp": int(time.time()) + 3600}
                calls = [
                    client.sign_jwt("k65", claims | {"jti": f"{thousand}.{n}"}) for n in range(1000)
                ]
                issued = asyncio.gather(*calls)
                if thousand == 50:
                    await client.rotate_key("k65", activate=True)
                for token in await issued:
                    print(token, file=jose.stdin)
                    checked = jwt.JWT(
                        jwt=token, key=published, algs=["ML-DSA-65"], check_claims={"iss": ISSUER}
                    )
                    kids[json.loads(checked.header)["kid"]] += 1

    asyncio.run(issue())
    assert json.loads(jose.communicate()[0]) == kids
    assert (len(kids), kids.total(), min(kids.values()) >= 49_000) == (2, 100_000, True)
