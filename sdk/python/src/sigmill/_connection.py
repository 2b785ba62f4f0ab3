"""A client's channels, and the calls on them."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import grpc
from grpc import StatusCode
from sigmill._config import Config
from sigmill._errors import Error
from sigmill._retry import Failure, Retrier, RetryState
from sigmill._values import MESSAGE_BYTES, Packed, Terms
from sigmill.v1 import signer_pb2 as api
from sigmill.v1.keys_pb2_grpc import KeysStub
from sigmill.v1.signer_pb2_grpc import SignerStub

T = TypeVar("T")
_MIN_PACKED = 32  # fewer do not pay for a stream
_UNPACKED_SECONDS = 60
_SIGNATURE_SIZES = 2420, 3309, 4627
_PACKED_REFUSALS = (
    StatusCode.UNIMPLEMENTED,
    StatusCode.PERMISSION_DENIED,
    StatusCode.INVALID_ARGUMENT,
    StatusCode.RESOURCE_EXHAUSTED,
)


class ChannelPool:
    """A server gives one thread to a connection, so packed calls open more as their rate grows."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.channels = [config.open()]
        self._turn = self._signed = 0
        self._window_end = 0.0

    def next(self) -> grpc.Channel:
        self._turn += 1
        return self.channels[self._turn % len(self.channels)]

    def note_signed(self, signatures: int, now: float) -> None:
        if now > self._window_end:
            self._signed, self._window_end = 0, now + 0.02
        self._signed += signatures
        if self._signed > 4000 * len(self.channels) and len(self.channels) < 8:  # 200,000 a second
            self.channels.append(self._config.open())


class Connection:
    """`call` and `upload` try again. `unary` and `packed` make one attempt, and raise Failure."""

    def __init__(self, config: Config) -> None:
        self.retrier = Retrier(config.timeout)
        self._config = config
        self._retired: list[grpc.Channel] = []  # with the credentials before these
        self._read_at = self._changed_at = time.monotonic()
        self._open()
        self._readers = ThreadPoolExecutor(32, "sigmill-read")
        self._sleepers: set[asyncio.Future[None]] = set()
        self._unpacked_until = 0.0
        self._closed = False

    def _open(self) -> None:
        self._pool = ChannelPool(self._config)
        self._stub = SignerStub(self._pool.channels[0])  # type: ignore[no-untyped-call]
        self._keys_stub = KeysStub(self._pool.channels[0])  # type: ignore[no-untyped-call]

    def _renew(self) -> None:
        """A connection shows its certificate only once, so a new one needs new channels."""
        old, self._config = self._config, self._config.reread()
        self._read_at = time.monotonic()
        if self._config.secrets != old.secrets:
            self._changed_at = self._read_at
        if self._config.pems != old.pems:
            for channel in self._retired:
                channel.close()
            self._retired = self._pool.channels
            self._open()

    def _begin(self) -> None:
        self._check_open()
        if time.monotonic() > self._read_at + 1:
            self._renew()

    def close(self) -> None:
        self._closed = True
        for channel in self._pool.channels + self._retired:
            channel.close()
        for sleeper in self._sleepers:
            sleeper.cancel()
        self._readers.shutdown(wait=False)

    def _check_open(self) -> None:
        if self._closed:
            raise Error("the client is closed")

    async def sleep(self, seconds: float) -> None:
        """It ends early if the client closes."""
        if self._closed:
            return
        self._sleepers.add(sleeper := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([sleeper], timeout=seconds)
        finally:
            self._sleepers.remove(sleeper)

    async def retry(self, attempt: Callable[[float], Awaitable[T]]) -> T:
        """`attempt` gets its timeout."""
        state = RetryState()
        state.since = time.monotonic()
        while True:
            try:
                return await attempt(self.retrier.next_timeout([state]))
            except Failure as failure:
                wait = self.retrier.backoff(failure, state)
            if isinstance(wait, Error):
                raise wait
            await self.sleep(wait)

    async def _result(self, call: Any, future: Any, items: int) -> Any:
        """`future` has the call's result. Cancelling this cancels the call."""
        loop, done, sent = asyncio.get_running_loop(), asyncio.Event(), time.monotonic()

        def wake(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(done.set)

        future.add_done_callback(wake)
        try:
            await done.wait()
        except asyncio.CancelledError:
            call.cancel()
            raise
        self._check_open()
        if call.code() == StatusCode.OK:
            self.retrier.note_success(items, sent)
            return future.result()
        failure = self._failure(call.code(), call.details(), call.trailing_metadata(), items)
        if failure.code == StatusCode.UNAUTHENTICATED:
            self._renew()
            failure.resend = self._changed_at > sent
        raise failure

    def _failure(self, code: StatusCode, text: str, trailers: Any = (), items: int = 0) -> Failure:
        failure = Failure(code, f"{self._config.address}: {text}", dict(trailers or ()), items)
        self.retrier.note_failure(failure)
        return failure

    async def call(self, method: str, request: object) -> Any:
        return await self.retry(lambda timeout: self.unary(method, request, timeout))

    async def unary(
        self, method: str, request: object, timeout: float, items: int = 0, merged: bool = False
    ) -> Any:
        self._begin()
        metadata = self._config.metadata + ((("sigmill-merged", "1"),) if merged else ())
        stub = self._stub if hasattr(self._stub, method) else self._keys_stub
        call = getattr(stub, method).future(request, timeout, metadata)
        return await self._result(call, call, items)

    async def packed(
        self, terms: Terms, messages: list[bytes], context: bytes, timeout: float
    ) -> Packed | None:
        """None if they are to go as a SignBatch."""
        self._begin()
        lengths = list(map(len, messages))
        if (
            len(lengths) < _MIN_PACKED
            or max(lengths) > MESSAGE_BYTES
            or time.monotonic() < self._unpacked_until
        ):
            return None
        request = api.SignPackedRequest(
            **terms.fields(), context=context, messages=b"".join(messages), lengths=lengths
        )
        call = self._pool.next().unary_stream(
            "/sigmill.v1.Signer/SignPacked",
            api.SignPackedRequest.SerializeToString,
            api.SignPackedResponse.FromString,
        )(request, timeout, self._config.metadata)
        try:
            replies = await self._result(
                call, self._readers.submit(lambda: list(call)), len(messages)
            )
        except Failure as failure:
            if failure.code in _PACKED_REFUSALS:
                self._unpacked_until, failure.resend = time.monotonic() + _UNPACKED_SECONDS, True
            raise
        self._pool.note_signed(len(messages), time.monotonic())
        signatures = b"".join(reply.signatures for reply in replies)
        if len(signatures) / len(messages) not in _SIGNATURE_SIZES:
            raise Error("the server's replies have the wrong number of signatures")
        return Packed(signatures, replies[0].key_version, len(messages))

    async def upload(self, requests: Callable[[], Iterator[api.SignLargeRequest]]) -> Any:
        """It may take any time, but the server has only the client's timeout for each step."""
        return await self.retry(lambda _: self._upload(requests()))

    async def _upload(self, requests: Iterator[api.SignLargeRequest]) -> Any:
        self._begin()
        timeout = self._config.timeout
        deadline = time.monotonic() + timeout

        def timed() -> Iterator[api.SignLargeRequest]:
            """gRPC asks for a request, on a thread of its own, once it has sent the one before."""
            nonlocal deadline
            for request in requests:
                deadline = time.monotonic() + timeout
                yield request
                deadline = math.inf  # a slow file is no fault of the server's
            deadline = time.monotonic() + timeout

        call = self._stub.SignLarge.future(timed(), None, self._config.metadata)
        result = asyncio.ensure_future(self._result(call, call, 0))
        try:
            while (left := deadline - time.monotonic()) > 0:
                await asyncio.wait([result], timeout=min(left, timeout))
                if result.done():
                    return result.result()
            raise self._failure(StatusCode.DEADLINE_EXCEEDED, "the upload has stalled")
        finally:
            call.cancel()
            discard(result)


def discard(result: asyncio.Future[T]) -> None:
    """Nobody will ask for it, and asyncio need not report its failure."""
    if not result.cancel() and not result.cancelled():
        result.exception()
