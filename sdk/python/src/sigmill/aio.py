"""The client for asyncio. sigmill.Client has the same arguments and methods."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from math import ceil
from typing import IO, Any, Self, TypeVar, Unpack

from sigmill import _jwt, _values
from sigmill._config import Config, Options
from sigmill._connection import Connection, discard
from sigmill._document import Document
from sigmill._errors import DeadlineExceeded, InvalidArgument, InvalidToken
from sigmill._merger import Merger
from sigmill._retry import MAX_BATCH_ITEMS
from sigmill._values import (
    MESSAGE_BYTES,
    KeyChange,
    KeyInfo,
    KeyVersion,
    Message,
    Packed,
    PublicKey,
    Signed,
    Terms,
)
from sigmill.v1 import keys_pb2
from sigmill.v1 import signer_pb2 as api

__all__ = ["Client"]

T = TypeVar("T")
_LONGEST_SIGNATURE = 4627
_PACKED_BYTES = 4 << 20
_PACKED_CALLS = 8


class Client:
    """Any number of tasks may share it, on one event loop at a time."""

    def __init__(self, address: str | None = None, **options: Unpack[Options]) -> None:
        self._open(Config.of(address, options))

    def _open(self, config: Config) -> Self:
        self._connection = Connection(config)
        self._merger = Merger(self._connection)
        self._published: dict[str, _jwt.PublishedKeys] = {}
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._connection.close()
        await self._merger.drain()

    async def sign(
        self,
        key: str,
        message: Message,
        context: bytes = b"",
        *,
        key_version: int = 0,
        deterministic: bool = False,
        timeout: float | None = None,
    ) -> Signed:
        """Signs bytes or a binary file of any size. Calls made at once go as one batch.

        After `timeout` seconds it raises DeadlineExceeded, whatever the server has asked for.
        """
        terms = Terms.of(key, key_version, deterministic)
        result = self._start(terms, _values.frozen(message), _values.checked_context(context))
        return await (result if timeout is None else _within(timeout, result))

    async def sign_many(
        self,
        key: str,
        messages: Iterable[Message] | AsyncIterable[Message],
        context: bytes = b"",
        *,
        key_version: int = 0,
        deterministic: bool = False,
    ) -> AsyncGenerator[Signed, None]:
        """A result comes when it is ready, even while the source waits for its next message."""
        terms = Terms.of(key, key_version, deterministic, bulk=True)
        context = _values.checked_context(context)
        results: asyncio.Queue[asyncio.Future[Signed] | None] = asyncio.Queue()
        window = asyncio.Semaphore(_values.WINDOW_ITEMS)
        held = 0

        async def send(given: Message) -> None:
            nonlocal held
            message = _values.frozen(given)
            results.put_nowait(result := self._start(terms, message, context))
            if (held := held + _values.held_bytes(message)) >= _values.WINDOW_BYTES:
                await asyncio.wait([result])
                held = 0
            await window.acquire()

        async def feed() -> None:
            try:
                if isinstance(messages, AsyncIterable):
                    async for message in messages:
                        await send(message)
                else:
                    for message in messages:
                        await send(message)
            finally:
                results.put_nowait(None)

        feeding = asyncio.create_task(feed())
        try:
            while (result := await results.get()) is not None:
                yield await result
                window.release()
            await feeding  # for the source's own exception
        finally:
            discard(feeding)
            while not results.empty():
                if (result := results.get_nowait()) is not None:
                    discard(result)

    async def sign_packed(
        self,
        key: str,
        messages: Iterable[bytes | bytearray | memoryview],
        context: bytes = b"",
        *,
        key_version: int = 0,
        deterministic: bool = False,
        timeout: float | None = None,
    ) -> Packed:
        terms = Terms.of(key, key_version, deterministic, bulk=True)
        listed, context = _values.frozen_all(messages), _values.checked_context(context)
        return await _within(timeout, self._sign_packed(terms, listed, context))

    async def verify(
        self,
        key: str,
        message: Message,
        signature: bytes,
        context: bytes = b"",
        *,
        key_version: int = 0,
        timeout: float | None = None,
    ) -> bool:
        """Whether it is valid under that version of the key, or else under any enabled one."""
        _values.check_key(key, key_version)
        claim = _values.frozen(message), _values.checked_signature(signature)
        context = _values.checked_context(context)
        return await _within(timeout, self._verify(key, key_version, *claim, context))

    async def sign_jwt(
        self,
        key: str,
        claims: Mapping[str, Any] | str,
        *,
        typ: str = "",
        key_version: int = 0,
        timeout: float | None = None,
    ) -> str:
        """Issues a JSON Web Token. Calls made at once go as one batch."""
        if not isinstance(typ, str) or not typ.isascii():
            raise InvalidArgument("typ is a str in ASCII")
        terms = Terms.of(key, key_version, False)._replace(jwt_type=typ)
        result = self._merger.sign(terms, {"message": _jwt.encode_claims(claims)})
        return (await _within(timeout, result)).signature.decode()

    async def verify_jwt(
        self,
        key: str,
        token: str,
        *,
        issuer: str | None = None,
        audience: str | None = None,
        leeway: float = 0,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Returns the claims, or raises InvalidToken. Without `audience`, it may name none."""
        _values.check_key(key, 0)
        parsed = _jwt.Token.parse(token)
        if _jwt.mldsa is None:
            verdict = self._verify(key, 0, parsed.signing_input, parsed.signature, b"")
        else:
            published = self._published.setdefault(key, _jwt.PublishedKeys(self._connection, key))
            verdict = published.verifies(parsed)
        if not await _within(timeout, verdict):
            raise InvalidToken(f"no enabled version of key {key!r} has signed the token")
        parsed.check_claims(issuer, audience, leeway)
        return parsed.claims

    async def public_key(
        self, key: str, *, key_version: int = 0, timeout: float | None = None
    ) -> PublicKey:
        _values.check_key(key, key_version)
        request = api.GetPublicKeyRequest(key=key, key_version=key_version)
        reply = await _within(timeout, self._connection.call("GetPublicKey", request))
        return PublicKey(reply.algorithm, reply.key_version, reply.raw, reply.pem, reply.kid)

    async def create_key(self, key: str, algorithm: str = "ML-DSA-65") -> KeyChange:
        """This and the next three need the permission `manage`, and a server with --manage-keys."""
        _values.check_key(key, 0)
        # Each attempt carries the same id, so a change is made once.
        request = keys_pb2.CreateKeyRequest(
            key=key, algorithm=algorithm, request_id=uuid.uuid4().hex
        )
        return await self._change("CreateKey", request)

    async def rotate_key(
        self,
        key: str,
        *,
        algorithm: str = "",
        stage: bool = False,
        activate: bool = False,
        if_older_than: timedelta | None = None,
    ) -> KeyChange:
        """Adds a version, or with `activate` makes the staged one current."""
        _values.check_key(key, 0)
        age = if_older_than
        if age is not None and not (isinstance(age, timedelta) and age > timedelta()):
            raise InvalidArgument("if_older_than is a timedelta above 0")
        request = keys_pb2.RotateKeyRequest(
            key=key,
            algorithm=algorithm,
            request_id=uuid.uuid4().hex,
            stage=stage,
            activate=activate,
            if_older_than_seconds=ceil(age.total_seconds()) if age else 0,
        )
        return await self._change("RotateKey", request)

    async def disable_key(self, key: str, *, key_version: int = 0) -> KeyChange:
        """One version, or by default the key as a whole."""
        _values.check_key(key, key_version)
        request = keys_pb2.DisableKeyRequest(key=key, key_version=key_version)
        return await self._change("DisableKey", request)

    async def enable_key(self, key: str, *, key_version: int = 0) -> KeyChange:
        _values.check_key(key, key_version)
        request = keys_pb2.EnableKeyRequest(key=key, key_version=key_version)
        return await self._change("EnableKey", request)

    async def retire_key(self, key: str, *, key_version: int) -> KeyChange:
        """That version still verifies and is published, but never signs again."""
        _values.check_key(key, key_version)
        request = keys_pb2.RetireKeyRequest(key=key, key_version=key_version)
        return await self._change("RetireKey", request)

    async def describe_key(self, key: str) -> KeyInfo:
        _values.check_key(key, 0)
        if not key:
            raise InvalidArgument("the key's name is empty")
        page = await self._connection.call("DescribeKeys", api.DescribeKeysRequest(key=key))
        return _info(page.keys[0])

    async def list_keys(self) -> list[KeyInfo]:
        """Those on which the caller has any permission."""
        keys: list[KeyInfo] = []
        while True:
            request = api.DescribeKeysRequest(after=keys[-1].name if keys else "")
            page = await self._connection.call("DescribeKeys", request)
            keys += map(_info, page.keys)
            if not page.more:
                return keys

    async def _change(self, method: str, request: object) -> KeyChange:
        reply = await self._connection.call(method, request)
        return KeyChange(reply.made, reply.key_version, _info(reply.key))

    def _start(
        self, terms: Terms, message: bytes | IO[bytes], context: bytes
    ) -> asyncio.Future[Signed]:
        if isinstance(message, bytes) and len(message) <= MESSAGE_BYTES:
            return self._merger.sign(terms, {"message": message, "context": context})
        return asyncio.ensure_future(self._sign_document(terms, message, context))

    async def _sign_packed(self, terms: Terms, messages: list[bytes], context: bytes) -> Packed:
        slots, connection = asyncio.Semaphore(_PACKED_CALLS), self._connection

        async def sign(part: list[bytes]) -> list[tuple[bytes, int]]:
            def attempt(timeout: float) -> Awaitable[Packed | None]:
                first = part[: connection.retrier.batch_size]
                return connection.packed(terms, first, context, timeout)

            runs = []
            async with slots:
                while part and (packed := await connection.retry(attempt)):
                    runs.append((packed.signatures, packed.key_version))
                    del part[: len(packed)]
                rest = await _all([self._start(terms, message, context) for message in part])
            return runs + [(signed.signature, signed.key_version) for signed in rest]

        parts = await _all([asyncio.ensure_future(sign(part)) for part in _parts(messages)])
        runs = [run for part in parts for run in part]
        versions = {version for _, version in runs}
        if len(versions) > 1:  # the key was rotated meanwhile
            return await self._sign_packed(terms._replace(version=max(versions)), messages, context)
        signatures = b"".join(signatures for signatures, _ in runs)
        return Packed(signatures, max(versions, default=terms.version), len(messages))

    async def _sign_document(
        self, terms: Terms, message: bytes | IO[bytes], context: bytes
    ) -> Signed:
        document = await asyncio.to_thread(Document, message)
        if not document.large:
            return await self._start(terms, document.start, context)
        listed = await self._listed(terms.key)
        if listed is None or listed.needs_sign_large:
            return await self._upload(terms, document, context)
        key = await self.public_key(terms.key, key_version=terms.version)
        (mu,) = await document.mus([key.raw], context)
        return await self._merger.sign(terms._replace(version=key.key_version), {"mu": mu})

    async def _upload(self, terms: Terms, document: Document, context: bytes) -> Signed:
        unreadable: list[Exception] = []

        # Without `last`, the server signs nothing.
        def requests(pieces: Iterator[bytes]) -> Iterator[api.SignLargeRequest]:
            yield api.SignLargeRequest(**terms.fields(), context=context)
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

    async def _verify(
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
            return await self._verify(key, version, document.start, signature, context)
        # Each version has a mu of its own. A file that can seek is hashed for one after another.
        listed = None if version else await self._listed(key)
        numbers = sorted(listed.versions, reverse=True) if listed else [version]
        for some in [[number] for number in numbers] if document.rereadable else [numbers]:
            keys = [await self.public_key(key, key_version=number) for number in some]
            mus = await document.mus([each.raw for each in keys], context)
            for each, mu in zip(keys, mus, strict=True):
                if await under(each.key_version, api.Item(mu=mu)):
                    return True
        return False

    async def _listed(self, key: str) -> api.KeyInfo | None:
        """Where it is not listed, the call that follows gets the server's own reason."""
        reply = await self._connection.call("ListKeys", api.ListKeysRequest())
        return next((info for info in reply.keys if info.name == key), None)


def _parts(messages: list[bytes]) -> Iterator[list[bytes]]:
    first = 0
    while part := messages[first : first + MAX_BATCH_ITEMS]:
        while len(part) > 1 and sum(map(len, part)) > _PACKED_BYTES:
            del part[len(part) // 2 :]
        first += len(part)
        yield part


async def _all(results: list[asyncio.Future[T]]) -> list[T]:
    try:
        return await asyncio.gather(*results)
    finally:
        for result in results:
            discard(result)


async def _within(timeout: float | None, work: Awaitable[T]) -> T:
    if timeout is None:
        return await work
    # As the context of the error, a TimeoutError would make a cycle that keeps the message.
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            return await work
    raise DeadlineExceeded(f"there was no answer in {timeout} s")


def _info(key: api.Key) -> KeyInfo:
    def version(told: api.KeyVersion) -> KeyVersion:
        created = datetime.fromisoformat(told.created) if told.created else None
        return KeyVersion(told.key_version, told.state, told.algorithm, told.kid, created)

    return KeyInfo(key.name, key.key_version, tuple(map(version, key.versions)))
