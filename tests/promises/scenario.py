"""The commands and calls whose results a release has stored. All run in a copy of stored/."""

import subprocess

import grpc
from google.cloud import kms
from google.cloud.kms_v1.services.key_management_service import transports
from harness import BIN, refusal
from harness.pki import bearer

TOKEN = "fixture"
KEYS = ["--keys", "keys", "--passphrase-file", "passphrase"]
PLAIN = ["--key", "plain", *KEYS]

# By the file that each one's output is in. Signing is deterministic, so all must repeat exactly.
PRINTED = {
    "list.jsonl": ["key", "list", "--json", *KEYS],
    **{
        f"public.{form}": ["key", "public", "plain", "--format", form, *KEYS]
        for form in ("pem", "der", "raw", "jwk")
    },
    **{
        f"private.{form}": ["key", "export", "plain", "--format", form, *KEYS]
        for form in ("pem", "der", "raw", "jwk")
    },
}

# The input and its form, which sign and verify share.
SIGNED = {
    "lines.out": ["--lines", "lines.txt", "--context", "lines"],
    "items.out": ["--jsonl", "items.jsonl"],
    "prehash.out": ["--lines", "note.txt", "--prehash", "SHA3-512"],
    "tokens.out": ["--lines", "note.txt", "--jws"],
    "large.sig": ["large"],
    "note.txt.sig": ["note.txt"],
    "note.txt.jws": ["note.txt", "--jws"],
}

RESUMED = ["sign", *PLAIN, "--lines", "lines.txt", "--out", "resumed.out"]

# What e720eec did not have yet.
MANIFEST = ["tree", "--manifest", "SHA512SUMS"]
CUSTODY = ["--keys", "custody", "--passphrase-file", "passphrase"]
AUDIT = ["audit", "verify", "--public-key", "seal.pem"]

# Commands whose exit status a release has put on record, in statuses.json.
VERIFY = ["verify", "--public-key", "public.pem"]
JUDGED = {
    "a tree": [*VERIFY, *MANIFEST],
    "a whole log": [*AUDIT, "audit.jsonl", "--strict"],
    "an unsealed end": [*AUDIT, "unsealed.jsonl"],
    "an expired token": [*VERIFY, "--jws", "--lines", "expired.out"],
    "an added member": [*VERIFY, "--jsonl", "tampered.jsonl", "--signatures", "items.out"],
    "another context": ["sign", *PLAIN, "--jsonl", "items-a.jsonl", "--context", "d"],
    "no items": [*VERIFY, "--lines", "empty", "--signatures", "empty"],
    "misspelt rules": ["serve", "--config", "misspelt.toml", "--check"],
    "a plain key": ["key", "create", "later", "--keys", "keys"],
}


def statuses():
    commands = {name: [BIN / "sigmill", *words] for name, words in JUDGED.items()}
    return {
        name: subprocess.run(command, capture_output=True, check=False).returncode
        for name, command in commands.items()
    }


def write_large_file(folder):
    (folder / "large").write_bytes(bytes(range(256)) * 4097)


def call_everything(api, server, pki):
    """Each method once, and each kind of refusal that has its own members in the audit log."""
    stub, token = server.connect(pki.credentials()), bearer(TOKEN)
    item, mu = api.Item(message=b"m"), api.Item(mu=bytes(64))
    signature = stub.Sign(api.SignRequest(key="plain", item=item), **token).signature
    batch = {"key": "plain", "deterministic": True, "items": [item, api.Item(), mu]}
    stub.SignBatch(api.SignBatchRequest(**batch), **token)
    list(stub.SignStream(iter([api.SignStreamRequest(**batch)]), **token))
    signed = {"item": item, "signature": signature}
    assert stub.Verify(api.VerifyRequest(key="plain", **signed), **token).valid
    stub.VerifyBatch(api.VerifyBatchRequest(key="plain", items=[signed]), **token)
    stub.GetPublicKey(api.GetPublicKeyRequest(key="sealed"), **token)
    stub.ListKeys(api.ListKeysRequest(), **token)

    transport = transports.KeyManagementServiceGrpcTransport(channel=server.channels[-1])
    client = kms.KeyManagementServiceClient(transport=transport)
    key = "projects/p/locations/l/keyRings/r/cryptoKeys/plain"
    version = f"{key}/cryptoKeyVersions/2"
    client.asymmetric_sign({"name": version, "data": b"m"}, **token)
    client.get_public_key({"name": version}, **token)
    client.get_crypto_key({"name": key}, **token)
    client.get_crypto_key_version({"name": version}, **token)
    client.list_crypto_key_versions({"parent": key}, **token)

    code = grpc.StatusCode
    for request, options, expected in (
        ({"key": "plain"}, {}, code.UNAUTHENTICATED),
        ({"key": "sealed"}, token, code.PERMISSION_DENIED),  # its rules
        ({"key": "plain", "key_version": 1}, token, code.FAILED_PRECONDITION),  # disabled
        ({"key": "plain", "key_version": 3}, token, code.FAILED_PRECONDITION),  # staged
        ({"key": "retired"}, token, code.FAILED_PRECONDITION),
        ({"key": "absent"}, token, code.NOT_FOUND),
    ):
        assert refusal(stub.Sign, api.SignRequest(item=item, **request), **options)[0] == expected
    web = server.connect(pki.credentials(pki.root.issue("spiffe://example.org/web")))
    web.Sign(api.SignRequest(key="expanded", item=item))
