"""Keys in every form that other libraries write, and what is not a key."""

import base64
import json
import textwrap

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, rsa

PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
PKCS8, TRADITIONAL = (
    serialization.PrivateFormat.PKCS8,
    serialization.PrivateFormat.TraditionalOpenSSL,
)
PLAIN = serialization.NoEncryption()
SEED = bytes(range(100, 132))
THEIRS = mldsa.MLDSA44PrivateKey.from_seed_bytes(SEED)
PUBLIC = THEIRS.public_key().public_bytes_raw()
ML_DSA_44 = bytes.fromhex("608648016503040311")


def tlv(tag, *parts):
    body = b"".join(parts)
    size = len(body).to_bytes(1 if len(body) < 256 else 2)
    return bytes([tag, *([] if len(body) < 128 else [0x80 + len(size)])]) + size + body


def pkcs8(private, *more, oid=ML_DSA_44):
    return tlv(0x30, tlv(2, bytes([len(more)])), tlv(0x30, tlv(6, oid)), tlv(4, private), *more)


def pem(der, label="PRIVATE KEY", width=64):
    lines = textwrap.wrap(base64.b64encode(der).decode(), width)
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----\n"]).encode()


def jwk(**members):
    encoded = {k: base64.urlsafe_b64encode(v).decode().rstrip("=") for k, v in members.items()}
    return json.dumps({"kty": "AKP", "alg": "ML-DSA-44", **encoded}, indent=2).encode()


@pytest.fixture(scope="module")
def expanded(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("expanded")
    cli.run("key", "import", "k", "-", "--keys", folder, "--alg", "ML-DSA-44", stdin=SEED)
    return cli.run(
        "key", "export", "k", "--keys", folder, "--form", "expanded", "--format", "raw"
    ).stdout


def test_every_form_gives_the_same_key(cli, expanded, tmp_path):
    plain = THEIRS.private_bytes(PEM, PKCS8, PLAIN)
    assert plain == pem(pkcs8(tlv(0x80, SEED)))
    sealed = serialization.BestAvailableEncryption(b"secret")
    with_seed = [
        plain,
        pkcs8(tlv(0x30, tlv(4, SEED), tlv(4, expanded))),
        pkcs8(tlv(0x80, SEED), tlv(0x81, b"\0", PUBLIC)),
        pkcs8(SEED),
        pkcs8(tlv(4, SEED)),
        pkcs8(tlv(4, tlv(0x80, SEED))),
        THEIRS.private_bytes(PEM, PKCS8, sealed),
        THEIRS.private_bytes(DER, PKCS8, sealed),
        SEED,
        SEED.hex().upper().encode() + b"\r\n",
        b"0x" + SEED.hex().encode(),
        b"    " + SEED.hex(":").encode(),
        base64.b64encode(SEED) + b"\n",
        jwk(priv=SEED, pub=PUBLIC),
        b"\xef\xbb\xbf" + jwk(priv=SEED),
        b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n"),
        plain.replace(b"\n", b"\r"),
        plain.replace(b"\n", b" "),
        plain.replace(b"\n", b"\\n"),
        pem(pkcs8(tlv(0x80, SEED)), width=7),
        b"Bag Attributes\n" + pem(b"other", "CERTIFICATE") + plain.replace(b"\n", b"\n  ") + b"end",
    ]
    without_seed = [
        pem(pkcs8(tlv(4, expanded)), width=10_000),
        pkcs8(expanded),
        pkcs8(tlv(4, expanded, PUBLIC)),
        pkcs8(expanded + PUBLIC),
        expanded,
        expanded + PUBLIC,
        expanded.hex().encode(),
    ]
    (tmp_path / "passphrase").write_text("secret\n")
    flags = ["--alg", "ML-DSA-44", "--source-passphrase-file", tmp_path / "passphrase"]
    for n, form in enumerate(with_seed + without_seed):
        cli.run("key", "import", n, "-", "--keys", tmp_path, *flags, stdin=form)
        done = cli.run("key", "export", n, "--keys", tmp_path)
        if form in with_seed:
            assert (done.stdout, done.stderr) == (plain, ""), form
        else:
            assert done.stdout == pem(pkcs8(tlv(4, expanded)))
            assert "this is the expanded form" in done.stderr
    assert "without its seed" in cli.refuses(
        "key", "export", n, "--keys", tmp_path, "--form", "seed"
    )
    (exported,) = cli.records("key", "export", 0, "--keys", tmp_path, "--format", "jwk")
    assert json.loads(jwk(priv=SEED, pub=PUBLIC)).items() <= exported.items()


def test_what_is_not_a_good_key_is_named(cli, expanded, tmp_path):
    plain = THEIRS.private_bytes(PEM, PKCS8, PLAIN)
    other = bytes([PUBLIC[0] ^ 1]) + PUBLIC[1:]
    spki = THEIRS.public_key().public_bytes(DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    rsa_key, ec_key = rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())
    round3 = bytes.fromhex("2b0601040102820b070404")
    s1, s2 = 128, 128 + 4 * 96
    cases = [
        (b" \n", "empty"),
        (plain[:-40], "cut off"),
        (plain.replace(b"MDQ", b"M!Q"), "not base64"),
        (plain * 2, "several private keys"),
        (plain.decode().encode("utf-16"), "UTF-16"),
        (pkcs8(tlv(0x80, SEED))[:-1], "not a whole PKCS#8"),
        (pkcs8(tlv(0x80, SEED)) + b"\0", "not a whole PKCS#8"),
        (pkcs8(tlv(0x80, SEED[:31])), "seed has 31 bytes"),
        (bytes(300_000), "too large"),
        (SEED, "--alg"),
        (plain[:32], "cut off"),
        (SEED[:16].hex().encode(), "a seed in hex has 64"),
        (expanded[:s1] + b"\xff" + expanded[s1 + 1 :], "s1 or s2"),
        (expanded[:s2] + b"\xff" + expanded[s2 + 1 :], "s1 or s2"),
        (expanded + other, "does not belong"),
        (jwk(priv=SEED, pub=other), "does not belong"),
        (pkcs8(tlv(0x80, SEED), tlv(0x81, b"\0", other)), "does not belong"),
        (pkcs8(tlv(4, expanded[32:]), oid=round3), "Round 3 Dilithium"),
        (pkcs8(tlv(4, expanded), oid=bytes.fromhex("608648016503040321")), "HashML-DSA alone"),
        (expanded[32:], "2528 bytes are neither"),
        (ed25519.Ed25519PrivateKey.generate().private_bytes(PEM, PKCS8, PLAIN), "ED25519"),
        (b'{"kty":"RSA","n":"AQAB"}', "type 'RSA'"),
        (
            THEIRS.private_bytes(PEM, PKCS8, serialization.BestAvailableEncryption(b"p")),
            "--passphrase-file",
        ),
        *(
            (form, "is a public key")
            for form in (PUBLIC, spki, pem(spki, "PUBLIC KEY"), jwk(pub=PUBLIC))
        ),
    ]
    for key, name in ((rsa_key, "an RSA key"), (ec_key, "an EC key")):
        cases += [
            (key.private_bytes(e, f, PLAIN), name) for e in (PEM, DER) for f in (PKCS8, TRADITIONAL)
        ]
    file = tmp_path / "file"
    for contents, cause in cases:
        file.write_bytes(contents)
        said = cli.refuses("key", "import", "k", file, "--keys", tmp_path / "keys")
        assert f"{file}: " in said
        assert cause in said
    wrong = ["key", "import", "k", "-", "--keys", tmp_path / "keys", "--alg", "ML-DSA-87"]
    assert "an ML-DSA-44 key, not ML-DSA-87" in cli.refuses(*wrong, stdin=plain)
    assert not (tmp_path / "keys").exists()


def test_public_keys(cli, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "empty.sig").write_bytes(THEIRS.sign(b""))
    verify = ["verify", "--public-key", "-", tmp_path / "empty"]
    spki = tlv(0x30, tlv(0x30, tlv(6, ML_DSA_44)), tlv(3, b"\0", PUBLIC))
    for form in (
        PUBLIC,
        PUBLIC.hex().encode(),
        spki,
        jwk(pub=PUBLIC),
        b"note\r\n" + pem(spki, "PUBLIC KEY", 76),
    ):
        cli.run(*verify, stdin=form)
    for form, cause in (
        (THEIRS.private_bytes(PEM, PKCS8, PLAIN), "is a private key"),
        (THEIRS.private_bytes(DER, PKCS8, PLAIN), "is a private key"),
        (PUBLIC[1:], "not a whole ML-DSA public key"),
        (jwk(pub=PUBLIC + bytes(640)), "those of ML-DSA-44 have 1312"),
        (b'{"keys":[]}', "holds no key"),
        (b'{"keys":[%s,%s]}' % (jwk(pub=PUBLIC), jwk(pub=PUBLIC[1:])), "has 1311 bytes"),
    ):
        assert cause in cli.refuses(*verify, stdin=form)


@pytest.mark.parametrize("level", [44, 65, 87])
def test_the_examples_of_rfc_9881(cli, vectors, tmp_path, level):
    stem = f"{vectors}/lamps-x509/ML-DSA-{level}"

    def published(suffix):
        with open(stem + suffix, "rb") as file:
            return b"".join(file.read().split())

    for form in ("seed", "expanded", "both"):
        cli.run("key", "import", form, f"{stem}-{form}.priv", "--keys", tmp_path)
        public = cli.run("key", "public", form, "--keys", tmp_path).stdout
        private = cli.run("key", "export", "seed", "--keys", tmp_path, "--form", form).stdout
        assert b"".join(public.split()) == published(".pub")
        assert b"".join(private.split()) == published(f"-{form}.priv")

    cli.run("sign", "--key-file", f"{stem}-expanded.priv", tmp_path / "format")
    der = base64.b64decode(published(".crt").split(b"-----")[2])
    for certificate in (f"{stem}.crt", f"{stem}.pub", "-"):
        cli.run("verify", "--public-key", certificate, tmp_path / "format", stdin=der)


@pytest.mark.parametrize(
    ("number", "cause"), [(1, "its seed"), (2, "tr is not"), (3, "t0 does not")]
)
def test_the_inconsistent_keys_of_rfc_9881(cli, vectors, tmp_path, number, cause):
    file = vectors / "lamps-x509" / f"bad-ML-DSA-44-{number}.priv"
    assert cause in cli.refuses("key", "import", "k", file, "--keys", tmp_path)


def test_a_passphrase_that_differs_by_a_line_ending_is_told_so(cli, tmp_path):
    (tmp_path / "passphrase").write_text("secret\n")
    by_file = ["--passphrase-file", tmp_path / "passphrase"]
    by_variable = {"env": {"SIGMILL_PASSPHRASE": "secret\n"}}
    a, b = (["k", "--keys", tmp_path / name] for name in "ab")
    cli.run("key", "create", *a, *by_file)
    cli.run("key", "create", *b, **by_variable)
    assert "line ending" in cli.refuses("key", "public", *a, **by_variable)
    assert "line ending" in cli.refuses("key", "public", *b, *by_file)
