"""--jws, and the published keys."""

import base64
import json
import time

import pytest


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


@pytest.mark.parametrize("level", [44, 65, 87])
def test_the_jose_examples_byte_for_byte(cli, vectors, tmp_path, level):
    example = json.loads((vectors / "jose-cose" / f"ML_DSA_{level}.jose.json").read_text())
    key = tmp_path / "key.jwk"
    key.write_text(json.dumps(example["jwk"]))
    payload = decode(example["jws"].split(".")[1])
    flags = ["--jws", "--deterministic", "--key-file", key]
    assert cli.records("sign", *flags, "--lines", "-", stdin=payload) == [
        {"id": "1", "jws": example["jws"]}
    ]
    assert cli.run("sign", *flags, "-", stdin=payload).stdout.decode() == example["jws"] + "\n"
    cli.run("verify", "--jws", "--public-key", key, "--lines", "-", stdin=example["jws"].encode())

    cli.run("key", "import", "k", key, "--keys", tmp_path)
    (ours,) = cli.records("key", "public", "k", "--keys", tmp_path, "--format", "jwk")
    assert ours == {name: example["jwk"][name] for name in ("alg", "kty", "pub", "kid")}


def test_tokens_of_lines_and_files(cli, pyca, where, tmp_path):
    messages = [b'{ "sub" : "a" }', b"", b"x" * 2**20]
    lines = tmp_path / "lines"
    lines.write_bytes(b"\n".join(messages))
    key = ["--jws", "--key", "two", *where]
    signed = cli.run("sign", *key, "--lines", lines, "--key-version", 1).stdout
    tokens = [json.loads(line)["jws"] for line in signed.splitlines()]
    for token, message in zip(tokens, messages, strict=True):
        header, payload, signature = token.split(".")
        assert (list(json.loads(decode(header))), decode(payload)) == (["alg", "kid"], message)
        pyca("two").public_key().verify(decode(signature), f"{header}.{payload}".encode())

    bare = "\r\n".join(tokens).encode()
    for given in (signed, bare):
        cli.run("verify", *key, "--lines", lines, "--signatures", "-", stdin=given)
        assert len(cli.records("verify", *key, "--lines", "-", stdin=given)) == 3
    swapped = "\n".join(reversed(tokens)).encode()
    verdicts = cli.records(
        "verify", *key, "--lines", lines, "--signatures", "-", stdin=swapped, status=1
    )
    assert [verdict["valid"] for verdict in verdicts] == [False, True, False]

    for kept in (0, 1):
        assert f"{kept} kept" in cli.run("sign", *key, "--resume", tmp_path).stderr
    for operand in (tmp_path, tmp_path / "lines.jws"):
        cli.run("verify", *key, operand)
    lines.write_text("changed")
    cli.run("verify", *key, tmp_path, status=1)


def test_tokens_that_must_not_pass(cli, keys, pyca):
    def token(header, context=b""):
        signed = f"{encode(header)}.{encode(b'{}')}"
        return f"{signed}.{encode(pyca('k65').sign(signed.encode(), context))}"

    good = token(b'{"alg":"ML-DSA-65","typ":"JWT"}')
    cases = [
        (good, None),
        (token(b'{"alg":"ML-DSA-65"}', b"context"), ""),
        (good.replace(encode(b"{}"), encode(b"[]"), 1), ""),
        (encode(b'{"alg":"none"}') + ".e30.", "'none'"),
        (token(b'{"alg":"ML-DSA-44"}'), "names 'ML-DSA-44'"),
        (token(b'{"alg":"ML-DSA-65","crit":["b64"]}'), "crit"),
        (token(b'{"alg":"none","alg":"ML-DSA-65"}'), "twice"),
        (good + "=", "base64url"),
        (good + ".", "three parts"),
    ]
    text = "\n".join(case for case, _ in cases).encode()
    flags = ["--jws", "--key", "k65", "--keys", keys]
    verdicts = cli.records("verify", *flags, "--lines", "-", stdin=text, status=1)
    for verdict, (_, cause) in zip(verdicts, cases, strict=True):
        assert verdict["valid"] == (cause is None)
        assert (cause or "") in verdict.get("error", "")

    assert "--context" in cli.refuses("sign", *flags, "--context", "c", "--lines", "-")
    (record,) = cli.records(
        "sign", *flags, "--jsonl", "-", stdin=b'{"text":"","context":"c"}', status=1
    )
    assert "has no context" in record["error"]


def test_only_marked_keys_are_published(cli, serve, server, own_keys):
    assert json.loads(server.get("/.well-known/jwks.json")) == {"keys": []}
    key = ["two", "--keys", own_keys]
    cli.run("key", "rotate", *key, "--stage")
    cli.run("key", "disable", *key, "--key-version", 1)
    own = serve("--keys", own_keys, config="[key.two]\njwks = true\n[key.k44]\njwks = false")
    expected = [
        cli.records("key", "public", *key, "--key-version", n, "--format", "jwk")[0] for n in (2, 3)
    ]
    assert json.loads(own.get("/.well-known/jwks.json")) == {"keys": expected}


def test_the_claims_of_a_jwt(cli, keys):
    flags = ["--jws", "--key", "k44", "--keys", keys, "--lines", "-"]
    past, future, checked = 10**9, 10**11, ["--check-claims"]
    for claims, more, error in (
        ({"exp": future, "nbf": past}, checked, ""),
        ({"exp": past}, [], "expired at 2001-09-09T01:46:40Z"),
        ({"nbf": future}, [], "not valid before"),
        ({"exp": None}, [], "not a number"),
        ('{"exp": 1000, "exp": 1000}', [], "appears twice"),
        ({"exp": past, "aud": "a"}, ["--signature-only"], ""),
        ({"exp": time.time() - 5}, ["--leeway", 86400], ""),
        ("{ no JSON", [], ""),
        ({"exp": past + 0.5}, checked, "expired"),
        ({"nbf": future}, checked, "not valid before"),
        ({"exp": None}, checked, "not a number"),
        ({"exp": str(future)}, checked, "not a number"),
        ({"exp": time.time() - 5}, [*checked, "--leeway", 86400], ""),
        ({"iss": "us", "exp": past}, ["--issuer", "us"], "expired"),
        ({"iss": "them"}, ["--issuer", "us"], "issuer is not 'us'"),
        ({}, ["--issuer", "us"], "issuer is not 'us'"),
        ({"iss": "us", "aud": ["a", "b"]}, ["--issuer", "us", "--audience", "b"], ""),
        ({"aud": "b"}, ["--audience", "b"], ""),
        ({"aud": "ab"}, ["--audience", "b"], "not for the audience"),
        ({}, ["--audience", "b"], "not for the audience"),
        ({"aud": "b"}, checked, "--audience"),
        ('"text"', checked, "not a JSON object"),
    ):
        payload = claims if isinstance(claims, str) else json.dumps(claims)
        (signed,) = cli.records("sign", *flags, "--typ", "JWT", stdin=payload.encode())
        assert json.loads(decode(signed["jws"].split(".")[0]))["typ"] == "JWT"
        header = f"Bearer {signed['jws']}\r\n".encode()
        (verdict,) = cli.records("verify", *flags, *more, stdin=header, status=int(bool(error)))
        assert (verdict["valid"], error in verdict.get("error", "")) == (not error, True), claims


def test_nothing_beside_a_token_passes_for_signed(cli, keys, tmp_path):
    key, file = ["--jws", "--key", "k44", "--keys", keys], tmp_path / "note"
    (record,) = cli.records("sign", *key, "--lines", "-", stdin=b"pay")
    line = json.dumps(record | {"amount": 9}).encode()
    assert '"amount"' in cli.run("verify", *key, "--lines", "-", stdin=line, status=1).stderr
    file.write_text("pay")
    cli.run("sign", *key, file)
    file.write_text("changed")
    assert "not this message" in cli.run("verify", *key, f"{file}.jws", status=1).stderr
    file.unlink()
    cli.run("verify", *key, f"{file}.jws")


def test_the_kid_is_the_same_everywhere(api, cli, keys, server):
    kid = server.stub.GetPublicKey(api.GetPublicKeyRequest(key="k65")).kid
    (signed,) = cli.records(
        "sign", "--jws", "--key", "k65", "--keys", keys, "--lines", "-", stdin=b"x"
    )
    assert json.loads(decode(signed["jws"].split(".")[0]))["kid"] == kid != ""


def test_dsse_envelopes_of_files_and_lines(cli, keys, tmp_path):
    (file := tmp_path / "m").write_text("one\ntwo words\n")
    sign, verify = ([word, "--key", "k44", "--keys", keys, "--dsse"] for word in ("sign", "verify"))
    for _ in range(2):
        cli.run(*sign, file, "--payload-type", "text/plain; a b")
    assert "1 kept" in cli.run(*sign, file, "--payload-type", "text/plain; a b", "--resume").stderr
    cli.run(*verify, file, "--payload-type", "text/plain; a b")
    assert "is of type" in cli.run(*verify, file, "--payload-type", "other", status=1).stderr
    assert "no in-toto" in cli.run(*verify, file, "--manifest", f"{file}.dsse", status=2).stderr

    cli.run(*sign, "--lines", file, "--out", bundle := tmp_path / "bundle")
    assert len(cli.records(*verify, "--lines", bundle)) == 2
    cli.run(*verify, "--lines", file, "--signatures", bundle)
    assert (
        "give --dsse"
        in cli.run(*verify[:-1], "--lines", file, "--signatures", bundle, status=1).stderr
    )
    file.write_text("one\nthree\n")
    cli.run(*verify, "--lines", file, "--signatures", bundle, status=1)
    for named in (file, f"{file}.dsse"):
        assert "not this message" in cli.run(*verify, named, status=1).stderr
