"""Calls of SignPacked, by the rules of docs/api.md."""

import time

from grpc import StatusCode
from sigmill._connection import Connection
from sigmill._errors import Error
from sigmill._values import MESSAGE_BYTES, Packed, Terms
from sigmill.v1 import signer_pb2 as api

_LEAST_ITEMS = 32  # fewer do not pay for a stream
_UNPACKED_SECONDS = 60
_SIGNATURE_SIZES = 2420, 3309, 4627
_REFUSALS = (
    StatusCode.UNIMPLEMENTED,
    StatusCode.PERMISSION_DENIED,
    StatusCode.INVALID_ARGUMENT,
    StatusCode.RESOURCE_EXHAUSTED,
)


class Packer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._unpacked_until = 0.0

    async def sign(
        self, terms: Terms, messages: list[bytes], context: bytes, since: float | None = None
    ) -> Packed | None:
        """None if they are to go as a SignBatch."""
        lengths = list(map(len, messages))
        if (
            len(lengths) < _LEAST_ITEMS
            or max(lengths) > MESSAGE_BYTES
            or time.monotonic() < self._unpacked_until
        ):
            return None
        request = api.SignPackedRequest(
            key=terms.key,
            key_version=terms.version,
            deterministic=terms.deterministic,
            context=context,
            messages=b"".join(messages),
            lengths=lengths,
        )
        replies = await self._connection.packed(request, _REFUSALS, since)
        if replies is None:
            self._unpacked_until = time.monotonic() + _UNPACKED_SECONDS
            return None
        signatures = b"".join(reply.signatures for reply in replies)
        if len(signatures) / len(messages) not in _SIGNATURE_SIZES:
            raise Error("the server's replies have the wrong number of signatures")
        return Packed(signatures, replies[0].key_version, len(messages))
