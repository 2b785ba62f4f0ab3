"""The AWS KMS door, through boto3."""

from datetime import timedelta

import botocore.auth
import pytest
from botocore.exceptions import ClientError
from cryptography.hazmat.primitives.serialization import load_der_public_key
from harness import API, eventually, web
from harness.pki import Pki

HELLO = {"Message": b"hello", "SigningAlgorithm": "ML_DSA_SHAKE_256"}


@pytest.fixture
def door(serve, own_keys, tmp_path):
    grants = 'sign = ["*"]\nverify = ["*"]\npublic_key = ["*"]\n'
    callers = {"all": "", "slow": "signatures_per_second = 2\nburst = 1\n"}
    config = "".join(
        f"[caller.{n}]\n{web.access_key(tmp_path, n)}\n{grants}{more}"
        for n, more in callers.items()
    )
    config += f"[caller.old]\n{web.access_key(tmp_path, 'old', ', expires = 2001-01-01')}\n{grants}"
    return serve(*API, "--keys", own_keys, config=config)


def error(call, **request):
    with pytest.raises(ClientError) as caught:
        call(**request)
    return caught.value.response["Error"]["Code"]


def test_an_arn_keeps_its_key_pair_through_a_rotation(cli, door, own_keys, pyca):
    kms = web.kms(door, "all")
    signed = kms.sign(KeyId="alias/k87", **HELLO)
    arn, claim = signed["KeyId"], {"Signature": signed["Signature"], **HELLO}
    assert arn == "arn:aws:kms:eu-west-1:000000000000:key/k87:v1"
    public = kms.get_public_key(KeyId="k87")
    assert (public["KeySpec"], public["KeyId"]) == ("ML_DSA_87", arn)
    assert load_der_public_key(public["PublicKey"]) == pyca("k87").public_key()
    pyca("k87").public_key().verify(signed["Signature"], b"hello")

    cli.run("key", "rotate", "k87", "--keys", own_keys)
    door.reload()
    assert kms.verify(KeyId=arn, **claim)["SignatureValid"]
    assert kms.verify(KeyId="alias/k87", **claim)["KeyId"] == arn
    assert error(kms.verify, KeyId="k87:v2", **claim) == "KMSInvalidSignatureException"
    cli.run("key", "disable", "k87", "--key-version", "1", "--keys", own_keys)
    door.reload()
    assert error(kms.sign, KeyId=arn, **HELLO) == "DisabledException"
    told = [kms.describe_key(KeyId=each)["KeyMetadata"] for each in (arn, "k87")]
    assert [(key["KeyState"], key["Enabled"]) for key in told] == [
        ("Disabled", False),
        ("Enabled", True),
    ]
    assert told[1]["CreationDate"].year >= 2026


def test_any_account_is_served_and_comes_back(door):
    kms, start = web.kms(door, "all"), "arn:aws-cn:kms:cn-north-1:111122223333:"
    assert kms.sign(KeyId=f"{start}alias/k44", **HELLO)["KeyId"] == f"{start}key/k44:v1"
    described = kms.describe_key(KeyId=f"{start}key/two")["KeyMetadata"]
    assert (described["AWSAccountId"], described["Arn"]) == ("111122223333", f"{start}key/two:v2")


def test_lists_in_pages(door):
    kms = web.kms(door, "all")

    def pages(action, member):
        found = kms.get_paginator(action).paginate(PaginationConfig={"PageSize": 3})
        return [page[member] for page in found]

    keys, aliases = pages("list_keys", "Keys"), pages("list_aliases", "Aliases")
    assert [[key["KeyId"] for key in page] for page in keys] == [["k44", "k65", "k87"], ["two"]]
    for name in (keys[1][0]["KeyArn"], aliases[1][0]["AliasArn"], aliases[1][0]["AliasName"]):
        assert kms.describe_key(KeyId=name)["KeyMetadata"]["Arn"].endswith("key/two:v2")
    assert kms.list_aliases(KeyId="k65")["Aliases"] == [aliases[0][1]]
    assert error(kms.list_keys, Marker="?") == "InvalidMarkerException"


def test_each_fault_has_awss_own_error(door):
    kms = web.kms(door, "all")
    for fields, code in (
        ({"KeyId": "absent"}, "NotFoundException"),
        ({"KeyId": "arn:aws:s3:::k44"}, "InvalidArnException"),
        ({"MessageType": "DIGEST"}, "ValidationException"),
        ({"Message": bytes(4097)}, "ValidationException"),
        ({"Message": bytes(50_000)}, "ValidationException"),
        ({"DryRun": True}, "ValidationException"),
        ({"GrantTokens": ["g"]}, "ValidationException"),
        ({"SigningAlgorithm": "ECDSA_SHA_256"}, "InvalidKeyUsageException"),
        ({"MessageType": "EXTERNAL_MU", "Message": bytes(64)}, "AccessDeniedException"),
    ):
        assert error(kms.sign, **{"KeyId": "k44", **HELLO, **fields}) == code, fields
    assert error(kms.create_key) == "UnknownOperationException"
    assert kms.sign(KeyId="k44", **HELLO, DryRun=False, GrantTokens=[])["Signature"]


def test_sigv4_is_checked(door, tmp_path, monkeypatch):
    def refusal(client):
        return error(client.sign, KeyId="k44", **HELLO)

    def tampered(change):
        client = web.kms(door, "all")
        client.meta.events.register("before-send", lambda request, **_: change(request))
        return refusal(client)

    assert refusal(web.kms(door, None)) == "MissingAuthenticationTokenException"
    assert refusal(web.kms(door, "nobody")) == "UnrecognizedClientException"
    assert refusal(web.kms(door, "all", aws_session_token="t")) == "UnrecognizedClientException"
    assert refusal(web.kms(door, "all", "wrong")) == "InvalidSignatureException"
    assert refusal(web.kms(door, "old")) == "ExpiredTokenException"
    for change in (
        lambda request: setattr(request, "body", request.body.replace(b"k44", b"k65")),
        lambda request: request.headers.update({"X-Amz-Target": "TrentService.Verify"}),
    ):
        assert tampered(change) == "InvalidSignatureException"
    unsigned = tampered(lambda request: request.headers.update({"Authorization": "Bearer all"}))
    assert unsigned == "IncompleteSignatureException"

    now = botocore.auth.get_current_datetime
    for minutes in (-12, 12):
        with monkeypatch.context() as patch:
            shifted = now() + timedelta(minutes=minutes)
            patch.setattr(botocore.auth, "get_current_datetime", lambda shifted=shifted: shifted)
            assert refusal(web.kms(door, "all")) == "InvalidSignatureException"

    (tmp_path / "all.secret").unlink()
    eventually(lambda: "access key all is refused" in door.log.read_text())
    assert refusal(web.kms(door, "all")) == "UnrecognizedClientException"


def test_the_sdk_tries_again_after_a_spent_quota(door):
    patient = web.kms(door, "slow", tries=10)
    eventually(lambda: patient.sign(KeyId="k44", **HELLO)["ResponseMetadata"]["RetryAttempts"])
    with pytest.raises(ClientError) as caught:
        patient.sign(KeyId="absent", **HELLO)
    assert caught.value.response["ResponseMetadata"]["RetryAttempts"] == 0


def test_an_access_key_from_the_command_line_over_tls(cli, serve, pki, tmp_path):
    line = cli.run("token", tmp_path / "secret", "--access-key").stdout.decode()
    server = serve(*API, config=f'{Pki.CONFIG}[caller.a]\n{line}sign = ["*"]')
    secret = (tmp_path / "secret").read_text().strip()
    kms = web.kms(server, line.split('"')[1], secret, scheme="https", verify=str(pki.ca_file))
    assert len(kms.sign(KeyId="k44", **HELLO)["Signature"]) == 2420
