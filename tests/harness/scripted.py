"""A server that fails as a test tells it to. Its signature starts as the message does."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc
from sigmill.v1 import signer_pb2 as api
from sigmill.v1 import signer_pb2_grpc

SIGNATURE_BYTES = 2420


@dataclass
class Request:
    method: str
    numbers: list  # with which its messages start
    headers: dict
    timeout: float
    at: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    resumed: threading.Event = field(default_factory=threading.Event)

    def hold(self):
        """Until `resumed` is set, or the client ends the call."""
        self.resumed.wait()


@dataclass(frozen=True)
class Fault:
    code: grpc.StatusCode
    pushback_ms: object = None
    largest_batch: object = None
    server_fault: object = None

    def abort(self, context):
        names = "grpc-retry-pushback-ms", "sigmill-largest-batch", "sigmill-server-fault"
        values = self.pushback_ms, self.largest_batch, self.server_fault
        pairs = zip(names, values, strict=True)
        context.set_trailing_metadata([(n, str(v)) for n, v in pairs if v is not None])
        context.abort(self.code, "the script's words")


class ScriptedServer(signer_pb2_grpc.SignerServicer):
    """`script(request)` gives a Fault, or else None or the reply's own list of signatures. In a
    SignBatch, an empty signature becomes that item's error."""

    def __init__(self):
        self.play()
        self.pieces_before_script = None  # of an upload; by default all
        self.server = grpc.server(ThreadPoolExecutor(128))
        signer_pb2_grpc.add_SignerServicer_to_server(self, self.server)
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def play(self, *answers):
        """Starts anew, and gives these to the next requests."""
        left = iter(answers)
        self.requests, self.script = [], lambda _: next(left, None)

    def sizes(self):
        return [len(request.numbers) for request in self.requests]

    def answer(self, method, context, messages=()):
        numbers = [int(message[:8]) for message in messages]
        headers = dict(context.invocation_metadata())
        request = Request(method, numbers, headers, context.time_remaining())

        def end():
            request.ended.set()
            request.resumed.set()

        if not context.add_callback(end):
            end()
        script = self.script
        self.requests.append(request)
        if isinstance(answer := script(request), Fault):
            answer.abort(context)
        return [each[:8].ljust(SIGNATURE_BYTES) for each in messages] if answer is None else answer

    def SignBatch(self, request, context):
        signatures = self.answer("SignBatch", context, [item.message for item in request.items])
        error = {"error": {"code": 3, "message": "a faulty item"}}
        results = [{"signature": each} if each else error for each in signatures]
        return api.SignBatchResponse(results=results, key_version=1)

    def SignPacked(self, requests, context):
        request = next(requests)
        spans = itertools.pairwise(itertools.accumulate(request.lengths, initial=0))
        signatures = self.answer("SignPacked", context, [request.messages[a:b] for a, b in spans])
        for at in range(0, len(signatures), 30):
            yield api.SignPackedResponse(signatures=b"".join(signatures[at:][:30]), key_version=1)

    def SignLarge(self, requests, context):
        self.uploaded = sum(
            len(r.data) for r in itertools.islice(requests, self.pieces_before_script)
        )
        self.answer("SignLarge", context)
        return api.SignResponse(signature=bytes(SIGNATURE_BYTES), key_version=1)

    def GetPublicKey(self, _, context):
        self.answer("GetPublicKey", context)
        return api.GetPublicKeyResponse(algorithm="ML-DSA-44", key_version=1, raw=bytes(1312))

    def ListKeys(self, *_):
        key = {"name": "k", "algorithm": "ML-DSA-44", "key_version": 1, "versions": [1]}
        return api.ListKeysResponse(keys=[key | {"needs_sign_large": True}])
