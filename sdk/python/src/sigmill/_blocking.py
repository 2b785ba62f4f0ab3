"""The blocking client: the asyncio one, on a thread of its own."""

import asyncio
import functools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import IO, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from sigmill import _values, aio
from sigmill._config import Config, Options
from sigmill._connection import discard
from sigmill._errors import Error
from sigmill._values import Message, Packed, Signed, Terms

P = ParamSpec("P")
T = TypeVar("T")
Chunk = list[bytes | IO[bytes]]
_CHUNK_ITEMS = 256


class _Background:
    """An event loop with a client on it."""

    def __init__(self, config: Config) -> None:
        self.client = aio.Client.__new__(aio.Client)._open(config)
        self.process = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._lock = threading.RLock()
        self._stopped = False
        self.thread = threading.Thread(target=self._run, name="sigmill", daemon=True)
        self.thread.start()

    def _run(self) -> None:
        self._loop.run_until_complete(self._serve())
        self._loop.close()

    async def _serve(self) -> None:
        await self._stopping.wait()
        await self.client.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)

    def start(self, work: Coroutine[Any, Any, T]) -> "Future[T]":
        with self._lock:
            if not self._stopped:
                return asyncio.run_coroutine_threadsafe(work, self._loop)
        work.close()
        raise Error("the client is closed")

    def stop(self) -> None:
        if self.process != os.getpid():
            return
        with self._lock:
            if not self._stopped:
                self._stopped = True
                self._loop.call_soon_threadsafe(self._stopping.set)


def _blocking(
    method: Callable[Concatenate[aio.Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def run(self: "Client", /, *arguments: P.args, **options: P.kwargs) -> T:
        background = self._background
        result = background.start(method(background.client, *arguments, **options))
        try:
            return result.result()
        finally:
            result.cancel()  # if the wait was interrupted
            del result  # its exception refers to this frame, and the cycle would keep the message

    return run


class Client:
    """Signs and verifies on a server. Any number of threads may share it.

    `address` is HOST:PORT, several of those with commas, dns:///NAME:PORT or unix:PATH, and by
    default $SIGMILL_SERVER. It connects at the first call. Failures raise subclasses of Error.
    """

    def __init__(self, address: str | None = None, **options: Unpack[Options]) -> None:
        self._config = Config.of(address, options)
        self._start()

    def _start(self) -> None:
        self._current = _Background(self._config)
        weakref.finalize(self, self._current.stop).atexit = False

    @property
    def _background(self) -> _Background:
        if self._current.process != os.getpid():  # a fork has left the thread behind
            self._start()
        return self._current

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Calls that are still under way fail."""
        self._current.stop()
        self._current.thread.join()

    sign = _blocking(aio.Client.sign)
    verify = _blocking(aio.Client.verify)
    sign_jwt = _blocking(aio.Client.sign_jwt)
    verify_jwt = _blocking(aio.Client.verify_jwt)
    public_key = _blocking(aio.Client.public_key)
    create_key = _blocking(aio.Client.create_key)
    rotate_key = _blocking(aio.Client.rotate_key)
    disable_key = _blocking(aio.Client.disable_key)
    enable_key = _blocking(aio.Client.enable_key)
    retire_key = _blocking(aio.Client.retire_key)
    describe_key = _blocking(aio.Client.describe_key)
    list_keys = _blocking(aio.Client.list_keys)

    def sign_many(
        self,
        key: str,
        messages: Iterable[Message],
        context: bytes = b"",
        *,
        key_version: int = 0,
        deterministic: bool = False,
    ) -> Generator[Signed, None, None]:
        """Yields in order, and reads up to about 2,000 messages or 16 MiB ahead, on this thread.

        A failure, the iterable's own too, is raised after the results of all messages before it.
        """
        terms = Terms.of(key, key_version, deterministic, bulk=True)
        context = _values.checked_context(context)
        background = self._background
        pending: deque[Future[tuple[list[Signed], Exception | None]]] = deque()
        held = 0

        async def sign(chunk: Chunk) -> tuple[list[Signed], Exception | None]:
            results = [background.client._start(terms, each, context) for each in chunk]
            done: list[Signed] = []
            try:
                for result in results:
                    done.append(await result)
            except Exception as error:
                return done, error
            finally:
                for result in results[len(done) :]:
                    discard(result)
            return done, None

        def deliver(keep: int) -> Iterator[Signed]:
            while len(pending) > keep or (pending and pending[0].done()):
                done, error = pending[0].result()
                pending.popleft()
                yield from done
                if error:
                    raise error

        try:
            for chunk, size, error in _chunks(messages):
                pending.append(background.start(sign(chunk)))
                if full := error or (held := held + size) >= _values.WINDOW_BYTES:
                    held = 0
                yield from deliver(0 if full else _values.WINDOW_ITEMS // _CHUNK_ITEMS - 1)
                if error:
                    raise error
            yield from deliver(0)
        finally:
            for left in pending:
                left.cancel()

    def sign_packed(
        self,
        key: str,
        messages: Iterable[bytes | bytearray | memoryview],
        context: bytes = b"",
        *,
        key_version: int = 0,
        deterministic: bool = False,
        timeout: float | None = None,
    ) -> Packed:
        """All signatures in one buffer, which costs far less than an object for each."""
        listed = _values.frozen_all(messages)  # the iterable runs on this thread
        return _blocking(aio.Client.sign_packed)(
            self,
            key,
            listed,
            context,
            key_version=key_version,
            deterministic=deterministic,
            timeout=timeout,
        )


def _chunks(messages: Iterable[Message]) -> Iterator[tuple[Chunk, int, Exception | None]]:
    """With their bytes, and what has ended the source. They start small, for a slow source."""
    chunk: Chunk = []
    size, most = 0, 1
    try:
        for message in messages:
            chunk.append(_values.frozen(message))
            size += _values.held_bytes(chunk[-1])
            if len(chunk) == most or size >= _values.WINDOW_BYTES // 4:
                yield chunk, size, None
                chunk, size, most = [], 0, min(2 * most, _CHUNK_ITEMS)
    except Exception as error:
        yield chunk, size, error
    else:
        yield chunk, size, None
