"""The ways into the core. A new door joins the suite of access rules by a row here.

A row's function takes a server, a token, a key and a version. It gives its result, or raises
Refused.
"""

import base64
from contextlib import contextmanager

import botocore.exceptions
import grpc
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import mldsa
from google.api_core import exceptions
from google.cloud import kms
from google.cloud.kms_v1.services.key_management_service import transports
from harness import web
from harness.pki import bearer
from sigmill.v1 import keys_pb2, keys_pb2_grpc

RING = "projects/p/locations/global/keyRings/r/cryptoKeys"
CODES = {code.value[0]: code for code in grpc.StatusCode}


class Refused(Exception):
    def __init__(self, code, words):
        self.code, self.words = code, words


@contextmanager
def asking(token):
    """Gives a call's options, and turns its failure into Refused."""
    try:
        yield bearer(token) if token else {}
    except grpc.RpcError as error:
        raise Refused(error.code(), error.details()) from None
    except exceptions.GoogleAPICallError as error:
        raise Refused(error.grpc_status_code, error.message) from None
    except botocore.exceptions.ClientError as error:
        code = error.response["ResponseMetadata"]["HTTPHeaders"]["x-sigmill-code"]
        raise Refused(grpc.StatusCode[code], error.response["Error"]["Message"]) from None


def only(reply):
    (result,) = reply.results
    if result.HasField("error"):
        raise Refused(CODES[result.error.code], result.error.message)
    return result


def kms_client(server):
    """With a channel of its own it looks for no credentials."""
    transport = transports.KeyManagementServiceGrpcTransport(channel=server.channel)
    return kms.KeyManagementServiceClient(transport=transport)


def kms_name(key, version=1):
    return f"{RING}/{key}/cryptoKeyVersions/{version}"


def sign(server, token, key, version, **item):
    request = server.api.SignRequest(key=key, key_version=version, item=item)
    with asking(token) as options:
        return server.stub.Sign(request, **options).signature


def sign_batch(server, token, key, version, **item):
    request = server.api.SignBatchRequest(key=key, key_version=version, items=[item])
    with asking(token) as options:
        return only(server.stub.SignBatch(request, **options)).signature


def sign_stream(server, token, key, version, **item):
    request = server.api.SignStreamRequest(key=key, key_version=version, items=[item])
    with asking(token) as options:
        (reply,) = server.stub.SignStream(iter([request]), **options)
    return only(reply).signature


def sign_packed(server, token, key, version, message):
    request = server.api.SignPackedRequest(
        key=key, key_version=version, messages=message, lengths=[len(message)]
    )
    with asking(token) as options:
        (reply,) = server.stub.SignPacked(iter([request]), **options)
    return reply.signatures


def sign_jwt(server, token, key, version):
    request = server.api.SignJwtRequest(key=key, key_version=version, claims=["{}"])
    with asking(token) as options:
        return only(server.stub.SignJwt(request, **options)).token


def sign_large(server, token, key, version, message):
    request = server.api.SignLargeRequest(key=key, key_version=version, data=message, last=True)
    with asking(token) as options:
        return server.stub.SignLarge(iter([request]), **options).signature


def kms_sign(server, token, key, version, message=None, mu=None):
    payload = {"data": message} if mu is None else {"digest": {"external_mu": mu}}
    with asking(token) as options:
        request = {"name": kms_name(key, version), **payload}
        return kms_client(server).asymmetric_sign(request, retry=None, **options).signature


def verify(server, token, key, version, **claim):
    request = server.api.VerifyRequest(key=key, key_version=version, **claim)
    with asking(token) as options:
        return server.stub.Verify(request, **options).valid


def verify_batch(server, token, key, version, **claim):
    request = server.api.VerifyBatchRequest(key=key, key_version=version, items=[claim])
    with asking(token) as options:
        return only(server.stub.VerifyBatch(request, **options)).valid


def public_key(server, token, key, version):
    request = server.api.GetPublicKeyRequest(key=key, key_version=version)
    with asking(token) as options:
        return server.stub.GetPublicKey(request, **options).pem


def kms_public_key(server, token, key, version):
    with asking(token) as options:
        return kms_client(server).get_public_key(name=kms_name(key, version), **options).pem


def transit(server, token, verb, path, body=None):
    url = f"http://{server.api_address}/v1/transit/{path}"
    reply = web.session().request(verb, url, json=body, headers={"X-Vault-Token": token})
    if not reply.ok:
        raise Refused(grpc.StatusCode[reply.headers["X-Sigmill-Code"]], *reply.json()["errors"])
    return reply.json()["data"]


def transit_sign(server, token, key, version, message=None, mu=None):
    form = {} if mu is None else {"prehashed": True, "hash_algorithm": "mldsa-mu"}
    body = {"input": web.b64(message or mu), "key_version": version, **form}
    return web.raw(transit(server, token, "POST", f"sign/{key}", body)["signature"])


def transit_verify(server, token, key, version, item, signature):
    body = {
        "input": web.b64(item["message"]),
        "signature": f"vault:v{version}:{web.b64(signature)}",
    }
    return transit(server, token, "POST", f"verify/{key}", body)["valid"]


def pem_of(key):
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(*form).decode()


def transit_public_key(server, token, key, version):
    keys = transit(server, token, "GET", f"export/public-key/{key}/{version}")["keys"]
    return pem_of(mldsa.MLDSA65PublicKey.from_public_bytes(base64.b64decode(keys[str(version)])))


def aws(server, token, action, key, version, **fields):
    with asking(None):
        return getattr(web.kms(server, token), action)(KeyId=f"{key}:v{version}", **fields)


def aws_sign(server, token, key, version, message=None, mu=None):
    fields = {"Message": message or mu, "MessageType": "RAW" if mu is None else "EXTERNAL_MU"}
    fields["SigningAlgorithm"] = "ML_DSA_SHAKE_256"
    return aws(server, token, "sign", key, version, **fields)["Signature"]


def aws_verify(server, token, key, version, item, signature):
    name = f"{key}:v{version}" if version else f"alias/{key}"
    request = {"KeyId": name, "Message": item["message"], "Signature": signature}
    client = web.kms(server, token)
    with asking(None):
        try:
            return client.verify(**request, SigningAlgorithm="ML_DSA_SHAKE_256")["SignatureValid"]
        except client.exceptions.KMSInvalidSignatureException:
            return False


def aws_public_key(server, token, key, version):
    der = aws(server, token, "get_public_key", key, version)["PublicKey"]
    return pem_of(serialization.load_der_public_key(der))


def keys_call(method, **fields):
    def call(server, token, key):
        request = getattr(keys_pb2, f"{method}Request")(key=key, **fields)
        with asking(token) as options:
            return getattr(keys_pb2_grpc.KeysStub(server.channel), method)(request, **options)

    return call


# By the name that each has in the metrics and the audit log.
SIGNING = {
    "Sign": sign,
    "SignBatch": sign_batch,
    "SignStream": sign_stream,
    "SignPacked": sign_packed,
    "SignLarge": sign_large,
    "kms.AsymmetricSign": kms_sign,
    "transit.Sign": transit_sign,
    "aws.Sign": aws_sign,
}
WITHOUT_MU = {"SignLarge", "SignPacked"}
WITH_OWN_SIZES = {"aws.Sign"}  # which it checks before the core does
ISSUING = {
    "SignJwt": sign_jwt,
    "transit.SignJwt": lambda server, token, key, version: transit(
        server, token, "POST", f"jwt/{key}/{version}", {}
    )["token"],
}
VERIFYING = {
    "Verify": verify,
    "VerifyBatch": verify_batch,
    "transit.Verify": transit_verify,
    "aws.Verify": aws_verify,
}
PUBLIC_KEY = {
    "GetPublicKey": public_key,
    "kms.GetPublicKey": kms_public_key,
    "transit.ExportKey": transit_public_key,
    "aws.GetPublicKey": aws_public_key,
}
CHANGING = {
    **{name: keys_call(name) for name in ("CreateKey", "RotateKey", "DisableKey", "EnableKey")},
    "RetireKey": keys_call("RetireKey", key_version=1),
    "transit.CreateKey": lambda server, token, key: transit(server, token, "POST", f"keys/{key}"),
    "transit.RotateKey": lambda server, token, key: transit(
        server, token, "POST", f"keys/{key}/rotate"
    ),
}
