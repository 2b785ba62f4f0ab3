"""What both clients do with the server's keys."""

import asyncio
from collections.abc import Awaitable, Iterator
from typing import IO, TypeVar

from sigmill._channel import Route
from sigmill._connection import Connection
from sigmill._document import Document
from sigmill._errors import DeadlineExceeded, InvalidArgument
from sigmill._management import Management
from sigmill._merger import Merger
from sigmill._packer import Packer
from sigmill._values import MESSAGE_BYTES, Packed, PublicKey, Signed, Terms
from sigmill.v1 import signer_pb2 as api

T = TypeVar("T")
_LONGEST_SIGNATURE = 4627
_PACKED_ITEMS = 1024
_PACKED_BYTES = 4 << 20
_PACKED_CALLS = 8


class Keys:
    """Its arguments have been checked, and it is used on one event loop at a time."""

    def __init__(self, route: Route) -> None:
        self._connection = Connection(route)
        self._packer = Packer(self._connection)
        self._merger = Merger(self._connection, self._packer)
        self.management = Management(self._connection)

    async def close(self) -> None:
        self._connection.close()
        await self._merger.drain()

    def sign(
        self, terms: Terms, message: bytes | IO[bytes], context: bytes
    ) -> "asyncio.Future[Signed]":
        if isinstance(message, bytes) and len(message) <= MESSAGE_BYTES:
            return self._merger.sign(terms, {"message": message, "context": context}, len(message))
        return asyncio.ensure_future(self._sign_document(terms, message, context))

    async def sign_packed(self, terms: Terms, messages: list[bytes], context: bytes) -> Packed:
        room = asyncio.Semaphore(_PACKED_CALLS)

        async def sign(part: list[bytes]) -> list[tuple[bytes, int]]:
            async with room:
                if packed := await self._packer.sign(terms, part, context):
                    return [(packed.signatures, packed.key_version)]
                results = await _all([self.sign(terms, message, context) for message in part])
                return [(signed.signature, signed.key_version) for signed in results]

        parts = await _all([asyncio.ensure_future(sign(part)) for part in _parts(messages)])
        runs = [run for part in parts for run in part]
        versions = {version for _, version in runs}
        if len(versions) > 1:  # the key was rotated meanwhile
            return await self.sign_packed(terms._replace(version=max(versions)), messages, context)
        signatures = b"".join(signatures for signatures, _ in runs)
        return Packed(signatures, max(versions, default=terms.version), len(messages))

    async def _sign_document(
        self, terms: Terms, message: bytes | IO[bytes], context: bytes
    ) -> Signed:
        document = await asyncio.to_thread(Document, message)
        if not document.large:
            return await self.sign(terms, document.start, context)
        listed = await self._listed(terms.key)
        if listed is None or listed.needs_sign_large:
            return await self._upload(terms, document, context)
        key = await self.public_key(terms.key, terms.version)
        (mu,) = await asyncio.to_thread(document.mus, [key.raw], context)
        return await self._merger.sign(terms._replace(version=key.key_version), {"mu": mu}, 0)

    async def _upload(self, terms: Terms, document: Document, context: bytes) -> Signed:
        unreadable: list[Exception] = []

        # Without `last`, the server signs nothing.
        def requests(pieces: Iterator[bytes]) -> Iterator[api.SignLargeRequest]:
            yield api.SignLargeRequest(
                key=terms.key,
                key_version=terms.version,
                deterministic=terms.deterministic,
                context=context,
            )
            try:
                for piece in pieces:
                    yield api.SignLargeRequest(data=piece)
            except Exception as error:
                unreadable.append(error)
            else:
                yield api.SignLargeRequest(last=True)

        try:
            reply = await self._connection.upload(lambda: requests(document.pieces()))
        except InvalidArgument:
            if unreadable:
                raise unreadable[0] from None
            raise
        return Signed(reply.signature, reply.key_version)

    async def verify(
        self, key: str, version: int, message: bytes | IO[bytes], signature: bytes, context: bytes
    ) -> bool:
        async def under(number: int, item: api.Item) -> bool:
            request = api.VerifyRequest(
                key=key,
                key_version=number,
                item=item,
                signature=signature[: _LONGEST_SIGNATURE + 1],
            )
            return bool((await self._connection.call("Verify", request)).valid)

        if isinstance(message, bytes) and len(message) <= MESSAGE_BYTES:
            return await under(version, api.Item(message=message, context=context))
        document = await asyncio.to_thread(Document, message)
        if not document.large:
            return await self.verify(key, version, document.start, signature, context)
        # Each version has a mu of its own.
        listed = None if version else await self._listed(key)
        numbers = sorted(listed.versions, reverse=True) if listed else [version]
        keys = [await self.public_key(key, number) for number in numbers]
        mus = await asyncio.to_thread(document.mus, [each.raw for each in keys], context)
        for each, mu in zip(keys, mus, strict=True):
            if await under(each.key_version, api.Item(mu=mu)):
                return True
        return False

    async def public_key(self, key: str, version: int) -> PublicKey:
        request = api.GetPublicKeyRequest(key=key, key_version=version)
        reply = await self._connection.call("GetPublicKey", request)
        return PublicKey(reply.algorithm, reply.key_version, reply.raw, reply.pem)

    async def _listed(self, key: str) -> api.KeyInfo | None:
        """Where it is not listed, the call that follows gets the server's own reason."""
        reply = await self._connection.call("ListKeys", api.ListKeysRequest())
        return next((info for info in reply.keys if info.name == key), None)


def _parts(messages: list[bytes]) -> Iterator[list[bytes]]:
    first = 0
    while part := messages[first : first + _PACKED_ITEMS]:
        while len(part) > 1 and sum(map(len, part)) > _PACKED_BYTES:
            del part[len(part) // 2 :]
        first += len(part)
        yield part


async def _all(results: "list[asyncio.Future[T]]") -> list[T]:
    try:
        return await asyncio.gather(*results)
    finally:
        for result in results:
            abandon(result)


async def within(timeout: float | None, work: Awaitable[T]) -> T:
    if timeout is None:
        return await work
    try:
        async with asyncio.timeout(timeout):
            return await work
    except TimeoutError:
        raise DeadlineExceeded(f"there was no answer in {timeout} s") from None


def abandon(result: "asyncio.Future[T]") -> None:
    """Nobody will ask for it, and asyncio need not report its failure."""
    if not result.cancel() and not result.cancelled():
        result.exception()
