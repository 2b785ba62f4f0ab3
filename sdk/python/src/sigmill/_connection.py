"""Calls on one channel, tried again as docs/api.md says. Signing twice is harmless."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from grpc import StatusCode
from sigmill._channel import Route
from sigmill._errors import Error, OverLimit, Unavailable, error_of
from sigmill.v1 import signer_pb2 as api
from sigmill.v1.keys_pb2_grpc import KeysStub
from sigmill.v1.signer_pb2_grpc import SignerStub

_FIRST_CONTACT = 3  # seconds; a server that has never answered is likely a wrong address
_LONGEST_HINT = 600
_MOST_RESETS = 5
_LOST = (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED, StatusCode.CANCELLED)


class BatchTooLarge(OverLimit):
    """The caller's quota would allow one of `largest` items."""

    largest = 0


async def _awaited(call: Any) -> Any:
    loop = asyncio.get_running_loop()
    done = asyncio.Event()

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(done.set)

    call.add_done_callback(wake)
    try:
        await done.wait()
    except asyncio.CancelledError:
        call.cancel()
        raise
    return call.result()


class _Replies:
    """All replies of a call, as the future that a unary call is. None stands for a refusal."""

    def __init__(
        self, call: Any, refusals: tuple[StatusCode, ...], readers: ThreadPoolExecutor
    ) -> None:
        def read() -> list[Any] | None:
            try:
                return list(call)
            except grpc.RpcError as failure:
                if failure.code() in refusals:
                    return None
                raise

        future = readers.submit(read)
        self.cancel, self.result = call.cancel, future.result
        self.add_done_callback = future.add_done_callback


class Connection:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._channel = route.open()
        self._stub = SignerStub(self._channel)  # type: ignore[no-untyped-call]
        self._keys_stub = KeysStub(self._channel)  # type: ignore[no-untyped-call]
        self._packed = self._channel.unary_stream(
            "/sigmill.v1.Signer/SignPacked",
            api.SignPackedRequest.SerializeToString,
            api.SignPackedResponse.FromString,
        )
        self._readers = ThreadPoolExecutor(16, "sigmill-read")
        self._last_success: float | None = None
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._channel.close()
        self._readers.shutdown(wait=False)

    async def call(
        self, method: str, request: object, *headers: tuple[str, str], since: float | None = None
    ) -> Any:
        """Its patience counts from `since`, or from any later call's success."""
        metadata = self._route.metadata + headers
        start = (getattr(self._stub, method, None) or getattr(self._keys_stub, method)).future
        return await self._repeat(partial(start, request, self._route.timeout, metadata), since)

    async def packed(
        self, request: api.SignPackedRequest, refusals: tuple[StatusCode, ...], since: float | None
    ) -> Any:
        start = partial(self._packed, request, self._route.timeout, self._route.metadata)
        return await self._repeat(lambda: _Replies(start(), refusals, self._readers), since)

    async def upload(self, requests: Callable[[], object]) -> Any:
        """SignLarge, which may take any time."""
        start = self._stub.SignLarge.future
        return await self._repeat(lambda: start(requests(), None, self._route.metadata), None)

    async def _repeat(self, start: Callable[[], object], since: float | None) -> Any:
        since = since or time.monotonic()
        failures = resets = 0
        while not self._closed:
            try:
                reply = await _awaited(start())
            except grpc.RpcError as failure:
                code, text = failure.code(), failure.details()
                hints = {each.key: each.value for each in failure.trailing_metadata() or ()}
            else:
                self._last_success = time.monotonic()
                return reply

            asked = int(hints.get("grpc-retry-pushback-ms", -1)) / 1000
            if asked < 0 and "sigmill-largest-batch" in hints:  # no wait would help
                too_large = BatchTooLarge(text)
                too_large.largest = int(hints["sigmill-largest-batch"])
                raise too_large
            shed = code == StatusCode.RESOURCE_EXHAUSTED and asked >= 0
            # A proxy whose server dies resets the stream, and gRPC has no code of its own for that.
            reset = code in (StatusCode.INTERNAL, StatusCode.UNKNOWN)
            reset = reset and "sigmill-server-fault" not in hints and resets < _MOST_RESETS
            if not (shed or reset or code in _LOST):
                raise error_of(code.value[0], f"{self._route.address}: {text}")

            asked = min(max(asked, 0), _LONGEST_HINT)
            stalled = time.monotonic() - max(since, self._last_success or since)
            patience = self._route.timeout + asked
            if self._last_success is None and not shed:
                patience = min(patience, _FIRST_CONTACT)
            if stalled >= patience:
                raise (OverLimit if shed else Unavailable)(
                    f"gave up on {self._route.address} after {stalled:.0f} s: {text}"
                )
            wait = max(asked, min(0.01 * 2 ** min(failures, 7), 1))
            await asyncio.sleep(wait * random.uniform(1, 1.25))
            failures, resets = failures + 1, resets + reset
        raise Error("the client is closed")
