"""Tokens and DSSE envelopes under other people's libraries."""

import base64
import hashlib
import json
from pathlib import Path

import pytest
from google.protobuf import json_format
from harness import API, LIB, ROOT, http_get, run
from in_toto_attestation.v1 import statement, statement_pb2
from jwcrypto import jwk, jwt
from securesystemslib.dsse import Envelope
from securesystemslib.signer import Signature


def test_the_cpp_clients_tokens_convince_jwcrypto(serve, tmp_path):
    server = serve(*API, config="[key.two]\njwks = true\n")
    flags = [f"-I{ROOT}/sdk/cpp/include", f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lsigmill-client"]
    run(
        "c++",
        "-std=c++20",
        "-o",
        tmp_path / "cpp",
        Path(__file__).parent / "drivers/tokens.cc",
        *flags,
    )
    *claims, codes, kid, token = run(tmp_path / "cpp", server.address).stdout.split()
    assert ([json.loads(each)["n"] for each in claims], codes) == (list(range(300)), "333")
    assert server.metric("calls_total", method="SignJwt") < 300
    published = jwk.JWKSet.from_json(http_get(f"http://{server.api_address}/.well-known/jwks.json"))
    checked = jwt.JWT(jwt=token, key=published, algs=[published.get_key(kid)["alg"]])
    assert json.loads(checked.header)["kid"] == kid


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree/empty").mkdir(parents=True)
    (tmp_path / "tree/ü").write_text("text")
    (tmp_path / "tree/link").symlink_to("ü")
    return tmp_path / "tree"


def test_securesystemslib_and_in_toto_read_ours(cli, keys, pyca, tree):
    file = tree.parent / "release.json"
    cli.run("sign", "--key", "k44", "--keys", keys, tree, "--manifest", file, "--dsse")
    envelope = Envelope.from_dict(json.loads(file.read_text()))
    (signature,) = envelope.signatures.values()
    pyca("k44").public_key().verify(bytes.fromhex(signature.signature), envelope.pae())
    assert envelope.payload_type == "application/vnd.in-toto+json"
    parsed = json_format.Parse(envelope.payload, statement_pb2.Statement())
    statement.Statement.copy_from_pb(parsed).validate()
    digest = hashlib.sha512(b"text").hexdigest()
    assert [(each.name, each.digest["sha512"]) for each in parsed.subject] == [("ü", digest)]


@pytest.mark.parametrize(("digest", "status"), [("sha512", 0), ("sha256", 2)])
def test_we_read_theirs(cli, keys, pyca, tree, digest, status):
    subject = {"name": "ü", "digest": {digest: hashlib.new(digest, b"text").hexdigest()}}
    fields = {"_type": statement.STATEMENT_TYPE_URI, "subject": [subject], "predicateType": "urn:x"}
    envelope = Envelope(json.dumps(fields).encode(), "application/vnd.in-toto+json", {})
    envelope.signatures["other"] = Signature("other", bytes(64).hex())
    envelope.signatures["k"] = Signature("k", pyca("k44").sign(envelope.pae()).hex())
    (file := tree / "theirs.dsse").write_text(json.dumps(envelope.to_dict(), indent=2))
    verify = ["verify", "--key", "k44", "--keys", keys]
    cli.run(*verify, tree / "ü", "--manifest", file, status=status)
    cli.run(*verify, "--dsse", file)
    forged = envelope.to_dict() | {"payload": base64.b64encode(envelope.payload + b" ").decode()}
    file.write_text(json.dumps(forged))
    cli.run(*verify, "--dsse", file, status=1)
