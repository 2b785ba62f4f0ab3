"""The Transit door, through hvac."""

import base64
import hashlib

import hvac.exceptions
import pytest
import requests
from cryptography.hazmat.primitives.serialization import load_der_public_key, load_pem_public_key
from harness import API, doors, eventually, full_disk, read_records, web
from harness.pki import Pki, tokens
from harness.web import b64, raw


@pytest.fixture
def door(serve, own_keys):
    return serve(*API, "--keys", own_keys, "--manage-keys")


def test_signing_and_verifying(door, pyca):
    transit = web.transit(door, None)
    signed = transit.sign_data("two", b64(b"hello"))["data"]
    assert (signed["signature"][:9], signed["key_version"]) == ("vault:v2:", 2)
    pyca("two", 2).public_key().verify(raw(signed["signature"]), b"hello")
    for message, valid in ((b"hello", True), (b"other", False)):
        reply = transit.verify_signed_data("two", b64(message), signed["signature"])
        assert reply["data"] == {"valid": valid}

    jws = transit.sign_data("k44", "", marshaling_algorithm="jws")["data"]["signature"]
    pyca("k44").public_key().verify(base64.urlsafe_b64decode(jws[9:] + "="), b"")
    digest = hashlib.sha512(b"hello").digest()
    prehashed = transit.sign_data("k65", b64(digest), prehashed=True, hash_algorithm="sha2-512")
    item = {"prehash": {"hash": "SHA2-512", "digest": digest}}
    assert doors.verify(
        door, None, "k65", 1, item=item, signature=raw(prehashed["data"]["signature"])
    )


def test_batches_with_faults_contexts_and_versions(door, pyca):
    batch = [
        {"input": b64(b"a"), "reference": 'é"'},
        {"input": "not base64"},
        {"input": b64(b"c"), "signature_context": b64(b"own")},
        {"input": b64(b"d"), "nonce": "x"},
    ]
    transit = web.transit(door, None)
    a, b, c, d = transit.sign_data("two", batch_input=batch, key_version=1)["data"]["batch_results"]
    assert (a["reference"], "base64" in b["error"], "'nonce'" in d["error"]) == ('é"', True, True)
    pyca("two").public_key().verify(raw(c["signature"]), b"c", b"own")

    newer = transit.sign_data("two", b64(b"a"))["data"]["signature"]
    signatures = [
        newer,
        a["signature"],
        c["signature"],
        newer.replace("v2", "v9"),
        "?",
        newer.replace("v2", "v1"),
    ]
    claims = {"batch_input": [{"input": b64(b"a"), "signature": each} for each in signatures]}
    results = doors.transit(door, None, "POST", "verify/two", claims)["batch_results"]
    assert [each["valid"] for each in results] == [True, True, False, False, False, False]
    assert ["error" in each for each in results] == [False, False, False, True, True, False]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"context": "YQ=="}, "signature_context"),
        ({"hash_algorithm": "mldsa-mu"}, "only with prehashed"),
        ({"prehashed": True, "hash_algorithm": "none"}, "needs a hash_algorithm"),
        ({"prehashed": True}, "SHA2-256"),
        ({"marshaling_algorithm": "der"}, "asn1 or jws"),
        ({"key_version": -1}, "whole number"),
        ({"batch_input": [{"input": ""}]}, "batch_input is there too"),
        ({"input": None}, "input is missing"),
        ({"inptu": ""}, "'inptu' is not known"),
    ],
)
def test_a_field_is_honoured_or_refused(door, fields, words):
    with pytest.raises(doors.Refused) as refused:
        doors.transit(door, None, "POST", "sign/k44", {"input": "YQ=="} | fields)
    assert words in refused.value.words


@pytest.mark.parametrize("mount", ["transit", "pq", "team/a/signing", "sign"])
def test_vaults_defaults_under_any_mount_and_namespace(door, pyca, mount):
    client = hvac.Client(f"http://{door.api_address}", namespace="team", session=web.session())
    transit = client.secrets.transit
    usual = {"hash_algorithm": "sha2-256", "signature_algorithm": "pss", "salt_length": "auto"}
    signed = transit.sign_data("k65", b64(b"hello"), mount_point=mount, **usual)["data"]
    pyca("k65").public_key().verify(raw(signed["signature"]), b"hello")
    claim = {"input": b64(b"hello"), "signature": signed["signature"]}
    assert client.write_data(f"{mount}/verify/k65/sha2-512", data=claim)["data"]["valid"]
    for path in ("sys/transit/keys/k65", "keys/k65", f"{mount}/keys/sign/config"):
        assert client.read(path) is None


def test_what_clients_ask_before_they_sign(serve, tmp_path):
    callers = f'[caller.ci]\n{tokens("ci", ", expires = 2999-01-01")}\nsign = ["*"]\n'
    server = serve(*API, config=f'[audit]\nfile = "audit"\n{callers}')

    def client(token):
        return hvac.Client(f"http://{server.api_address}", token, session=web.session())

    assert (client("ci").is_authenticated(), client("wrong").is_authenticated()) == (True, False)
    token = client("ci").auth.token.lookup_self()["data"]
    assert (token["display_name"], token["renewable"], token["ttl"] > 10**9) == ("ci", False, True)
    anyone, lines = client("").sys, len(read_records(tmp_path / "audit"))
    assert (anyone.is_initialized(), anyone.is_sealed()) == (True, False)
    assert anyone.read_health_status(standby_ok=True).status_code == 200
    assert len(read_records(tmp_path / "audit")) == lines
    with full_disk(server, tmp_path / "audit"):
        with pytest.raises(hvac.exceptions.VaultDown):
            client("ci").secrets.transit.sign_data("k44", "")
        assert (anyone.read_health_status().status_code, anyone.is_sealed()) == (503, True)


def test_a_public_key_in_each_format(door, pyca):
    def export(query):
        return doors.transit(door, None, "GET", f"export/public-key/k87/1{query}")

    public = pyca("k87").public_key()
    assert export("?format=der")["type"] == "mldsa-87"
    assert load_der_public_key(base64.b64decode(export("?format=der")["keys"]["1"])) == public
    assert load_pem_public_key(export("?format=pem")["keys"]["1"].encode()) == public
    assert export("?format=raw")["keys"] == export("")["keys"]
    with pytest.raises(doors.Refused, match="raw, der or pem"):
        export("?format=ssh")


def test_a_disabled_key_is_not_rotated_but_a_disabled_version_is_replaced(cli, door, own_keys):
    cli.run("key", "disable", "k44", "--keys", own_keys)
    cli.run("key", "disable", "k65", "--key-version", "1", "--keys", own_keys)
    transit = web.transit(door, None)
    with pytest.raises(hvac.exceptions.InvalidRequest, match="is disabled"):
        transit.rotate_key("k44")
    assert not list(own_keys.glob("k44.v2*"))
    assert transit.rotate_key("k65")["data"]["latest_version"] == 2


def test_a_name_that_is_left_out_makes_no_key(door, own_keys):
    with pytest.raises(doors.Refused) as refused:
        doors.transit(door, None, "POST", "keys//rotate", {})
    assert "is empty" in refused.value.words
    assert not list(own_keys.glob("rotate*"))


def test_keys(door, own_keys, pyca):
    transit = web.transit(door, None)
    for _ in range(2):
        doors.transit(door, None, "POST", "keys/new", {"type": "ml-dsa", "parameter_set": "44"})
    transit.rotate_key("new")
    key = transit.read_key("new")["data"]
    assert (key["type"], key["parameter_set"], key["latest_version"]) == ("ml-dsa", "44", 2)
    public = pyca("new", 2, own_keys).public_key().public_bytes_raw()
    assert base64.b64decode(key["keys"]["2"]["public_key"]) == public
    assert transit.list_keys()["data"]["keys"] == ["k44", "k65", "k87", "new", "two"]
    for refused in ({"key_type": "ed25519"}, {"exportable": True}, {"auto_rotate_period": "1h"}):
        with pytest.raises(hvac.exceptions.InvalidRequest):
            transit.create_key("other", **refused)
    with pytest.raises(hvac.exceptions.InvalidRequest, match="already"):
        transit.create_key("new")
    with pytest.raises(hvac.exceptions.InvalidPath):
        transit.read_key("other")


def test_tls_credentials_and_a_quota(serve, pki, tmp_path):
    callers = (
        f'[caller.a]\n{tokens("a")}\ncertificates = ["spiffe://x/a"]\n'
        'sign = ["*"]\nmanage = ["*"]\n'
        f'[caller.slow]\n{tokens("slow")}\nsign = ["*"]\nsignatures_per_second = 1\n'
        f'[caller.old]\n{tokens("old", ", expires = 2001-01-01")}\nsign = ["*"]\n'
    )
    server = serve(*API, config=f'{Pki.CONFIG}[audit]\nfile = "audit"\n{callers}')

    def post(path="sign/k44", **options):
        url = f"https://{server.api_address}/v1/transit/{path}"
        body = {"input": ""} if "sign" in path else {}
        return web.session().post(url, json=body, verify=pki.ca_file, **options)

    own = pki.root.issue(authority=True).issue("spiffe://x/a").write(tmp_path / "own")
    assert post(cert=own).ok
    assert post(headers={"Authorization": "Bearer a"}).ok
    used = [line["credential"] for line in read_records(tmp_path / "audit")]
    assert used == ["certificate:spiffe://x/a", "token:" + hashlib.sha256(b"a").hexdigest()[:8]]
    (tmp_path / "foreign").mkdir()
    foreign = Pki(tmp_path / "foreign").root.issue("spiffe://x/a").write(tmp_path / "forged")
    assert post(cert=foreign).status_code == post().status_code == 403
    for headers in (
        {"X-Vault-Token": "old"},
        {"X-Vault-Token": "a", "Authorization": "Bearer slow"},
    ):
        assert post(headers=headers).status_code == 403
    assert "without --manage-keys" in post("keys/new", cert=own).text
    shed = eventually(lambda: [r for r in [post(headers={"X-Vault-Token": "slow"})] if not r.ok])[0]
    assert (shed.status_code, shed.headers["Retry-After"]) == (429, "1")

    pki.root.issue("signer.example").write(tmp_path / "server")
    server.reload()
    with pytest.raises(requests.exceptions.SSLError):
        post(cert=own)
