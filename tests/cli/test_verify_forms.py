"""Public keys and signatures, in the forms in which people have them."""

import base64
import json
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs7, pkcs12
from harness.pki import Identity

PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER


def saved(text):
    """As it is, and as Windows saves it."""
    return text, b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")


def certify(subject, key, issuer, issuer_key):
    names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in (issuer, subject)]
    now = datetime.now(UTC)
    return x509.CertificateBuilder(*names, key.public_key(), 1, now, now).sign(issuer_key, None)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "m").write_text("message")
    return tmp_path / "m"


def test_verifying_across_a_rotation(cli, keys, where, file, tmp_path):
    public = ["key", "public", "two", *where]
    singles = []
    for version in (1, 2):
        (tmp_path / f"{version}.pem").write_bytes(cli.run(*public, "--key-version", version).stdout)
        singles += ["--public-key", tmp_path / f"{version}.pem"]
    bundle, jwks = (cli.run(*public, *more).stdout for more in (["--all"], ["--format", "jwks"]))
    assert bundle == b"".join(path.read_bytes() for path in singles[1::2])
    mixed = {"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}, *json.loads(jwks)["keys"]]}
    forms = [*saved(bundle), jwks, *saved(json.dumps(mixed, indent=2).encode())]
    for listed in cli.records("key", "list", "two", "--keys", keys, "--json"):
        version = listed["key_version"]
        cli.run("sign", "--key", "two", "--keys", keys, "--key-version", version, file)
        valid = {"id": str(file), "valid": True}
        assert cli.records("verify", "--key", "two", *where, file) == [
            valid | {"key_version": version}
        ]
        assert cli.records("verify", *singles, file) == [valid | {"kid": listed["kid"]}]
        for form in forms:
            verdicts = cli.records("verify", "--public-key", "-", file, stdin=form)
            assert verdicts == [valid | {"kid": listed["kid"]}]
    assert "hold one key" in cli.refuses(*public, "--all", "--format", "der")


def test_containers(cli, keys, pyca, file):
    authority, signer = pyca("k87"), pyca("k44")
    root, leaf = (
        certify("root", authority, "root", authority),
        certify("leaf", signer, "root", authority),
    )
    request = x509.CertificateSigningRequestBuilder(leaf.subject).sign(signer, None)
    chain = root.public_bytes(PEM) + leaf.public_bytes(PEM)
    texts = [chain, request.public_bytes(PEM), pkcs7.serialize_certificates([root, leaf], PEM)]
    texts += [base64.encodebytes(chain), base64.b64encode(chain), Identity().pem + chain]
    binaries = [request.public_bytes(DER), pkcs7.serialize_certificates([root, leaf], DER)]
    verify = ["verify", "--public-key", "-", file]
    cli.run("sign", "--key", "k44", "--keys", keys, file)
    for form in [*binaries, *(each for text in texts for each in saved(text))]:
        cli.run(*verify, stdin=form)

    cli.run("sign", "--key", "k87", "--keys", keys, file)
    cli.run(*verify, stdin=chain, status=1)  # an authority is not the signer

    sealed = serialization.BestAvailableEncryption(b"secret")
    bag = pkcs12.serialize_key_and_certificates(b"k", Identity().key, None, None, sealed)
    assert "`openssl pkcs12 -in FILE -nokeys" in cli.refuses(*verify, stdin=bag)
    assert "`openssl pkcs12 -in FILE" in cli.refuses("sign", "--key-file", "-", file, stdin=bag)
    cli.run(
        "sign", "--key-file", "-", file, stdin=base64.b64encode((keys / "k44.v1.pem").read_bytes())
    )
    cli.run(*verify, stdin=chain)


def test_encodings_of_a_signature(cli, keys, pyca, file):
    raw = pyca("k44").sign(b"message")
    wrapped = base64.encodebytes(raw)
    lines = [base64.b64encode(raw), base64.urlsafe_b64encode(raw).rstrip(b"="), raw.hex().encode()]
    lines += [json.dumps({"signature": line.decode()}).encode() for line in lines]
    armoured = b"-----BEGIN SIGNATURE-----\n%s-----END SIGNATURE-----\n" % wrapped
    verify = ["verify", "--key", "k44", "--keys", keys, "--signatures", "-"]
    for text in (
        wrapped,
        armoured,
        raw.hex("\n", 30).upper().encode(),
        *(t + b"\n" for t in lines),
    ):
        for form in saved(text):
            cli.run(*verify, file, stdin=form)
    for line in lines:
        cli.run(*verify, "--lines", file, stdin=line)


def test_a_reason_is_given_where_one_is_known(cli, where, pyca, file):
    raw = pyca("k44").sign(b"message")
    key = ["--key", "k44", *where]
    for signature, cause in (
        (b"", "empty"),
        (raw[:-1], "it has 2419 bytes"),
        (raw + b"\n", "it has 2421 bytes"),
        (base64.b64encode(raw[:99]), "99 bytes once decoded"),
        (base64.b64encode(raw).decode().encode("utf-16"), "UTF-16"),
        (b"\x89\x02\x33" + bytes(563), "it has 566 bytes"),
        (pyca("k65").sign(b"message"), "an ML-DSA-65 signature, but the key is ML-DSA-44"),
        (cli.run("sign", *key, "--jws", file, "--out", "-").stdout, "give --jws"),
        (cli.run("sign", *key, file).stdout, "the signature is in"),
    ):
        (verdict,) = cli.records(
            "verify", *key, file, "--signatures", "-", stdin=signature, status=1
        )
        assert cause in verdict["error"]
    assert "--context" in cli.run("verify", *key, file, "--context", "other", status=1).stderr
