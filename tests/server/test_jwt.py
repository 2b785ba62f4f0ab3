"""Issuing tokens: by gRPC, HTTP, the command and the Python client."""

import asyncio
import base64
import json
import time

import grpc
import pytest
import sigmill
from harness import API, doors, http_get, read_records, refusal, web
from harness.pki import bearer, tokens
from sigmill import _jwt

CONFIG = f"""
[audit]
file = "audit"
[caller.issuer]
{tokens("issuer")}
sign_jwt = ["two", "k44", "k87"]
[caller.all]
{tokens("all")}
sign = ["*"]
sign_mu = ["*"]
verify = ["*"]
public_key = ["*"]
manage = ["*"]
[key.two]
jwks = true
[key.k44]
jwt_issuer = "me"
jwt_lifetime_seconds = 600
[key.k87]
context = "pinned"
"""


@pytest.fixture
def server(serve, own_keys):
    return serve(*API, "--keys", own_keys, "--manage-keys", config=CONFIG)


@pytest.fixture
def issue(api, server):
    def call(key, *claims, token="issuer", **more):
        return server.stub.SignJwt(
            api.SignJwtRequest(key=key, claims=claims, **more), **bearer(token)
        )

    return call


def opened(token, key):
    header, claims, signature = (base64.urlsafe_b64decode(p + "==") for p in token.split("."))
    key.public_key().verify(signature, token.rpartition(".")[0].encode())
    return json.loads(header), claims.decode()


def test_claims_are_signed_as_given_and_each_has_its_result(issue, server, pyca, tmp_path):
    spaced = ' { "sub" : "é", "n": 1.50 }\n'
    faulty = ["", "[]", "null", "{}{}", '{"a":1,"a":2}', "\ufeff{}", '{"a":"%s"}' % ("x" * 2**19)]
    reply = issue("two", spaced, *faulty, "{}", typ="at+jwt")
    first, *rest, last = reply.results
    header, claims = opened(first.token, pyca("two", 2))
    assert (header, claims) == ({"alg": header["alg"], "kid": reply.kid, "typ": "at+jwt"}, spaced)
    assert ({each.error.code for each in rest}, opened(last.token, pyca("two", 2))[1]) == (
        {3},
        "{}",
    )
    line = read_records(tmp_path / "audit")[-1]
    assert (line["method"], line["count"], line["failed"]) == ("SignJwt", 9, 7)

    older = issue("two", "{}", key_version=1)
    assert opened(older.results[0].token, pyca("two", 1))[0]["kid"] == older.kid != reply.kid
    published = http_get(f"http://{server.api_address}/.well-known/jwks.json")
    assert published == server.get("/.well-known/jwks.json")
    algorithms = {key["kid"]: key["alg"] for key in json.loads(published)["keys"]}
    assert (algorithms[reply.kid], len(algorithms)) == (header["alg"], 2)
    exported = doors.transit(server, "all", "GET", "export/public-key/two")
    assert exported["kids"] == {"1": older.kid, "2": reply.kid}
    assert doors.transit(server, "all", "GET", "keys/two")["keys"]["2"]["kid"] == reply.kid
    with pytest.raises(grpc.RpcError, match="only the first"):
        issue("two", *["{}"] * 2000)
    with pytest.raises(grpc.RpcError, match="typ must be"):
        issue("two", "{}", typ="\n")


def test_the_permission_allows_nothing_else(api, issue, server):
    with pytest.raises(grpc.RpcError, match="lacks the permission sign_jwt"):
        issue("k65", "{}")
    for door in doors.SIGNING.keys() - {"kms.AsymmetricSign", "aws.Sign"}:
        with pytest.raises(doors.Refused, match="lacks the permission sign on"):
            doors.SIGNING[door](server, "issuer", "two", 2, message=b"m")
        with pytest.raises(doors.Refused, match="use SignJwt"):
            doors.SIGNING[door](server, "all", "k44", 1, message=b"m")
    by_mu = api.SignRequest(key="k44", item=api.Item(mu=bytes(64)))
    assert refusal(server.stub.Sign, by_mu, **bearer("all"))
    assert "pinned to the context" in issue("k87", "{}").results[0].error.message


def test_a_keys_rules_fix_the_issuer_and_bound_the_lifetime(issue):
    now = int(time.time())
    good = {"iss": "me", "exp": now + 600}
    changes = [{"iss": "you"}, {"iss": None}, {"iss": ["me"]}, {"ISS": "you"}, {"i\u017fs": "you"}]
    changes += [
        {"exp": now + 4000},
        {"exp": None},
        {"exp": str(now)},
        {"Exp": 9e99},
        {"exp": 1e300},
    ]
    claims = [json.dumps(good | change) for change in ({}, *changes)] + ["{}", '{"iss":"me"}']
    for token in ("issuer", "all"):
        results = issue("k44", *claims, token=token).results
        assert [bool(each.token) for each in results] == [True] + [False] * (len(claims) - 1)


def test_over_http_the_body_is_the_claims(server, pyca):
    def post(path, body, **headers):
        url = f"http://{server.api_address}/v1/transit/jwt/{path}"
        return web.session().post(url, body, headers={"X-Vault-Token": "issuer"} | headers)

    data = post("two/1", '{"sub": "ada"}', **{"Sigmill-Typ": "JWT"}).json()["data"]
    header, claims = opened(data["token"], pyca("two", 1))
    assert (header["kid"], header["typ"], claims) == (data["kid"], "JWT", '{"sub": "ada"}')
    refused = [
        post("two", ""),
        post("two", b'{"a":"\xff"}'),
        post("two/x", "{}"),
        post("k44", "{}"),
    ]
    assert [each.status_code for each in refused] == [400, 400, 400, 403]


def test_the_command_has_the_server_issue_what_it_may_not_sign(cli, server, pyca):
    words = ["sign", "--server", server.address, "--key", "two", "--jws", "--lines", "-"]
    settings = {"env": {"SIGMILL_TOKEN": "issuer"}, "stdin": b'{"sub":"ada"}\ntext\n'}
    first, second = cli.records(*words, "--typ", "JWT", status=1, **settings)
    assert opened(first["jws"], pyca("two", 2))[1] == '{"sub":"ada"}'
    assert (first["key_version"], "not valid JSON" in second["error"]) == (2, True)
    assert "--deterministic" in cli.run(*words, "--deterministic", status=2, **settings).stderr


def test_python_merges_its_calls(server, pyca, tmp_path):
    async def issue():
        async with sigmill.aio.Client(server.address, token="issuer") as client:
            calls = [client.sign_jwt("two", {"n": n}) for n in range(300)]
            faulty = [client.sign_jwt("two", each) for each in ("[]", "\udc80", {"a": object()})]
            return await asyncio.gather(*calls, *faulty, return_exceptions=True)

    issued = asyncio.run(issue())
    assert [opened(each, pyca("two", 2))[1] for each in issued[:300]] == [
        f'{{"n":{n}}}' for n in range(300)
    ]
    assert {type(each) for each in issued[300:]} == {sigmill.InvalidArgument}
    assert server.metric("calls_total", method="SignJwt") < 20


@pytest.mark.parametrize("here", [True, False])
def test_python_verifies(server, monkeypatch, here):
    if not here:
        monkeypatch.setattr(_jwt, "mldsa", None)
    with sigmill.Client(server.address, token="all") as client:

        def refused(token, **checks):
            with pytest.raises(sigmill.InvalidToken):
                client.verify_jwt("two", token, **checks)

        claims = {"iss": "me", "aud": ["a", "b"], "exp": time.time() + 3600}
        token, wanted = client.sign_jwt("two", claims), {"issuer": "me", "audience": "b"}
        for _ in range(5):
            assert client.verify_jwt("two", f"Bearer {token}\n", **wanted) == claims
        calls = [server.metric("calls_total", method=name) for name in ("DescribeKeys", "Verify")]
        assert calls == ([1, 0] if here else [0, 5])
        for checks in ({}, {"audience": "c"}, {"audience": "a", "issuer": "you"}):
            refused(token, **checks)
        head, payload, signature = token.split(".")
        for forged in (
            f"{head}.e30.{signature}",
            f"eyJhbGciOiJub25lIn0.{payload}.",
            token + "=",
            "",
            "é.é.é",
        ):
            refused(forged, **wanted)
        refused(client.sign_jwt("k65", {}))
        for times in (
            {"exp": time.time() - 100},
            {"nbf": time.time() + 3000},
            {"exp": "9999999999"},
        ):
            refused(client.sign_jwt("two", times))
        assert client.verify_jwt("two", client.sign_jwt("two", {"exp": time.time()}), leeway=600)

        client.rotate_key("two")
        assert client.verify_jwt("two", client.sign_jwt("two", {})) == {}
        monkeypatch.setattr(_jwt, "_KEEP_SECONDS", 0)
        assert client.retire_key("two", key_version=2).key.versions[1].state == "retired"
        assert client.verify_jwt("two", token, **wanted)
        client.disable_key("two", key_version=2)
        refused(token, **wanted)
