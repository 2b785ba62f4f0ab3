"""The client for asyncio. sigmill.Client documents the methods, which are the same."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from datetime import timedelta
from typing import Self, Unpack

from sigmill import _values
from sigmill._channel import Options, Route
from sigmill._keys import Keys, abandon, within
from sigmill._management import KeyChange, KeyInfo
from sigmill._values import Message, Packed, PublicKey, Signed, Terms

__all__ = ["Client"]


class Client:
    """Any number of tasks may share it, on one event loop at a time."""

    def __init__(self, address: str | None = None, **options: Unpack[Options]) -> None:
        self._keys = Keys(Route.of(address, options))

    @classmethod
    def _over(cls, route: Route) -> Self:
        client = cls.__new__(cls)
        client._keys = Keys(route)
        return client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._keys.close()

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
        terms = Terms.of(key, key_version, deterministic)
        result = self._keys.sign(terms, _values.frozen(message), _values.checked_context(context))
        return await (result if timeout is None else within(timeout, result))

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
        room = asyncio.Semaphore(_values.WINDOW_ITEMS)
        held = 0

        async def send(given: Message) -> None:
            nonlocal held
            message = _values.frozen(given)
            results.put_nowait(result := self._keys.sign(terms, message, context))
            if (held := held + _values.held_bytes(message)) >= _values.WINDOW_BYTES:
                await asyncio.wait([result])
                held = 0
            await room.acquire()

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
                room.release()
            await feeding  # for the source's own exception
        finally:
            abandon(feeding)
            while not results.empty():
                if (result := results.get_nowait()) is not None:
                    abandon(result)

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
        return await within(timeout, self._keys.sign_packed(terms, listed, context))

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
        _values.check_key(key, key_version)
        claim = _values.frozen(message), _values.checked_signature(signature)
        context = _values.checked_context(context)
        return await within(timeout, self._keys.verify(key, key_version, *claim, context))

    async def public_key(
        self, key: str, *, key_version: int = 0, timeout: float | None = None
    ) -> PublicKey:
        _values.check_key(key, key_version)
        return await within(timeout, self._keys.public_key(key, key_version))

    async def create_key(self, key: str, algorithm: str = "ML-DSA-65") -> KeyChange:
        return await self._keys.management.create(key, algorithm)

    async def rotate_key(
        self,
        key: str,
        *,
        algorithm: str = "",
        stage: bool = False,
        activate: bool = False,
        if_older_than: timedelta | None = None,
    ) -> KeyChange:
        return await self._keys.management.rotate(key, algorithm, stage, activate, if_older_than)

    async def disable_key(self, key: str, *, key_version: int = 0) -> KeyChange:
        return await self._keys.management.disable(key, key_version)

    async def enable_key(self, key: str, *, key_version: int = 0) -> KeyChange:
        return await self._keys.management.enable(key, key_version)

    async def describe_key(self, key: str) -> KeyInfo:
        return await self._keys.management.describe(key)

    async def list_keys(self) -> list[KeyInfo]:
        return await self._keys.management.describe_all()
