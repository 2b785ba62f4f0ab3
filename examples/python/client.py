"""Signs a batch, a stream and a large file on a Sigmill server, and verifies them here.

pip install grpcio grpcio-tools cryptography
python -m grpc_tools.protoc -I proto --python_out=. --grpc_python_out=. sigmill/v1/signer.proto
PYTHONPATH=. python examples/python/client.py 127.0.0.1:50051 release large.iso
"""

import argparse
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import grpc
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import mldsa
from sigmill.v1 import signer_pb2 as api
from sigmill.v1.signer_pb2_grpc import SignerStub

CONTEXT = b"example"

# gRPC itself then tries again when the server restarts or sheds, and waits as long as it is told.
RETRIES = {
    "methodConfig": [
        {
            "name": [{"service": "sigmill.v1.Signer"}],
            "timeout": "60s",
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.1s",
                "maxBackoff": "2s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
            },
        }
    ]
}


def connect(arguments: argparse.Namespace) -> grpc.Channel:
    options = [("grpc.service_config", json.dumps(RETRIES))]
    if arguments.ca is None:
        return grpc.insecure_channel(arguments.address, options)
    pems = [
        path and path.read_bytes() for path in (arguments.ca, arguments.cert_key, arguments.cert)
    ]
    credentials = grpc.ssl_channel_credentials(*pems)
    if token := os.environ.get("SIGMILL_TOKEN"):
        bearer = grpc.access_token_call_credentials(token)
        credentials = grpc.composite_channel_credentials(credentials, bearer)
    return grpc.secure_channel(arguments.address, credentials, options)


def signature_of(result: api.SignResult) -> bytes:
    """In a batch or a stream, an item can fail by itself."""
    if result.HasField("error"):
        raise RuntimeError(f"item {result.id}: {result.error.message}")
    return bytes(result.signature)


def mu_of(public_key: bytes, path: Path) -> bytes:
    """FIPS 204's message representative, which lets a file of any size stay here."""
    tr = hashlib.shake_256(public_key).digest(64)
    mu = hashlib.shake_256(tr + bytes([0, len(CONTEXT)]) + CONTEXT)
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            mu.update(piece)
    return mu.digest(64)


def main() -> None:
    parser = argparse.ArgumentParser(description="Signs a batch, a stream and a file.")
    parser.add_argument("address")
    parser.add_argument("key")
    parser.add_argument("file", type=Path, help="its signature goes to FILE.sig")
    parser.add_argument("--ca", type=Path, help="use TLS, and the token in $SIGMILL_TOKEN if any")
    parser.add_argument("--cert", type=Path, help="the client's certificate")
    parser.add_argument("--cert-key", type=Path)
    arguments = parser.parse_args()
    signer = SignerStub(connect(arguments))

    # Every request names the version, so a rotation meanwhile changes nothing.
    published = signer.GetPublicKey(api.GetPublicKeyRequest(key=arguments.key))
    key = {"key": arguments.key, "key_version": published.key_version}
    public_key = serialization.load_pem_public_key(published.pem.encode())
    assert isinstance(
        public_key, mldsa.MLDSA44PublicKey | mldsa.MLDSA65PublicKey | mldsa.MLDSA87PublicKey
    )
    items = [api.Item(id=str(n), message=b"invoice %d" % n, context=CONTEXT) for n in range(2000)]

    batch = signer.SignBatch(api.SignBatchRequest(items=items[:100], **key))
    for item, result in zip(items[:100], batch.results, strict=True):
        public_key.verify(signature_of(result), item.message, CONTEXT)
    print(f"batch: {len(batch.results)} valid")

    def requests() -> Iterator[api.SignStreamRequest]:
        for first in range(0, len(items), 250):
            yield api.SignStreamRequest(items=items[first : first + 250], **key)

    results = (result for reply in signer.SignStream(requests()) for result in reply.results)
    for item, result in zip(items, results, strict=True):
        public_key.verify(signature_of(result), item.message, CONTEXT)
    print(f"stream: {len(items)} valid")

    mu = api.Item(mu=mu_of(published.raw, arguments.file))
    Path(f"{arguments.file}.sig").write_bytes(
        signer.Sign(api.SignRequest(item=mu, **key)).signature
    )
    print(f"file: signed in {arguments.file}.sig")


if __name__ == "__main__":
    main()
