"""Merges single items into batches, by the rules of docs/api.md."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from grpc import StatusCode
from sigmill._connection import Connection
from sigmill._errors import Error, error_of
from sigmill._retry import Failure, RetryState
from sigmill._values import Signed, Terms
from sigmill.v1 import signer_pb2 as api

_MAX_BATCHES = 4
_MAX_FULL_BATCHES = 32  # a full batch gains nothing by waiting

# The items and bytes of a full batch. The last item may take it past the bytes.
_MERGED_LIMITS = 64, 256 << 10
_BULK_LIMITS = 256, 1 << 20


class _Calls(OrderedDict["_Call", None]):
    """Those that wait in a queue, or with `task` those of a batch."""

    task: asyncio.Task[None] | None = None


class _Call(asyncio.Future[Signed], RetryState):
    item: dict[str, bytes]  # an Item's fields; one that was built here would have to be copied
    owner: _Calls

    def move(self, owner: _Calls) -> None:
        self.owner = owner
        owner[self] = None

    def cancel(self, msg: Any = None) -> bool:
        if not self.done():
            self._release()
        return super().cancel(msg)

    def fail(self, error: Exception) -> None:
        self._release()
        self.set_exception(error)

    def _release(self) -> None:
        """Lets go of the item. The last of a batch cancels its request, or its wait."""
        self.item = {}
        del self.owner[self]
        if self.owner.task and not self.owner:
            self.owner.task.cancel()


@dataclass
class _Queue:
    limits: tuple[int, int]
    waiting: _Calls = field(default_factory=_Calls)
    batches: set[asyncio.Task[None]] = field(default_factory=set)


class Merger:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._retrier = connection.retrier
        self._queues: dict[Terms, _Queue] = {}

    def sign(self, terms: Terms, item: dict[str, bytes]) -> asyncio.Future[Signed]:
        if (queue := self._queues.get(terms)) is None:
            queue = self._queues[terms] = _Queue(_BULK_LIMITS if terms.bulk else _MERGED_LIMITS)
        call = _Call()
        call.item, call.since = item, time.monotonic()
        call.move(queue.waiting)
        # Only these two lengths can start a batch. Items that come meanwhile go with it.
        if len(queue.waiting) in (1, queue.limits[0]):
            call.get_loop().call_soon(self._dispatch, terms, queue)
        return call

    async def drain(self) -> None:
        while batches := [task for queue in self._queues.values() for task in queue.batches]:
            await asyncio.wait(batches)

    def _dispatch(self, terms: Terms, queue: _Queue) -> None:
        waiting, (full, max_bytes) = queue.waiting, queue.limits
        max_items = min(full, self._retrier.batch_size)
        while waiting and len(queue.batches) < (
            _MAX_FULL_BATCHES if len(waiting) >= full else _MAX_BATCHES
        ):
            batch, size = _Calls(), 0
            while waiting and len(batch) < max_items and size < max_bytes:
                call, _ = waiting.popitem(last=False)
                call.move(batch)
                size += len(call.item.get("message", b""))
            batch.task = asyncio.create_task(self._attempt(terms, queue, batch))
            batch.task.add_done_callback(partial(self._complete, terms, queue, batch))
            queue.batches.add(batch.task)
        if not queue.batches and self._queues.get(terms) is queue:
            del self._queues[terms]

    def _complete(
        self, terms: Terms, queue: _Queue, batch: _Calls, task: asyncio.Task[None]
    ) -> None:
        """What is left of the batch goes back to the front of the queue."""
        queue.batches.remove(task)
        batch.task = None
        for call in reversed(batch):
            call.move(queue.waiting)
            queue.waiting.move_to_end(call, last=False)
        if batch and task.cancelled():  # the loop is ending, and the client may go on in another
            for call in list(queue.waiting):
                call.cancel()
        self._dispatch(terms, queue)

    async def _attempt(self, terms: Terms, queue: _Queue, batch: _Calls) -> None:
        wait = 0.0
        try:
            await self._send(terms, list(batch))
            batch.clear()
        except Failure as failure:
            for call in list(batch):
                wait = max(wait, self._backoff(failure, call))
            # A server that is away is so for the queue too, whose oldest calls are at the front.
            if failure.code in (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED):
                while queue.waiting:
                    self._backoff(failure, oldest := next(iter(queue.waiting)))
                    if not oldest.done():
                        break
        except Exception as error:
            # Each gets an exception of its own, since raising one adds to its traceback.
            for call in list(batch):
                call.fail(Error(str(error)))
        if wait:
            await self._connection.sleep(wait)

    def _backoff(self, failure: Failure, call: _Call) -> float:
        wait = self._retrier.backoff(failure, call)
        if isinstance(wait, Error):
            call.fail(wait)
            return 0
        return wait

    async def _send(self, terms: Terms, calls: list[_Call]) -> None:
        timeout = self._retrier.next_timeout(calls)
        items = [call.item for call in calls]
        contexts = {item.get("context") for item in items} if terms.bulk else set()  # mu has none
        if len(contexts) == 1 and (context := contexts.pop()) is not None:
            messages = [item["message"] for item in items]
            if packed := await self._connection.packed(terms, messages, context, timeout):
                signatures, size = packed.signatures, len(packed[0])
                for call, at in zip(calls, range(0, len(signatures), size), strict=True):
                    if not call.done():
                        call.set_result(Signed(signatures[at : at + size], packed.key_version))
                return
        request: object
        if terms.jwt_type is None:
            method, request = "SignBatch", api.SignBatchRequest(**terms.fields(), items=items)
        else:
            claims = [item["message"].decode() for item in items]
            method, request = (
                "SignJwt",
                api.SignJwtRequest(
                    key=terms.key, key_version=terms.version, claims=claims, typ=terms.jwt_type
                ),
            )
        reply = await self._connection.unary(
            method, request, timeout, len(calls), merged=not terms.bulk
        )
        if len(reply.results) != len(calls):
            raise Error("the server's reply has the wrong number of results")
        version = reply.key_version
        for call, result in zip(calls, reply.results, strict=True):
            if call.done():
                continue
            if signature := result.signature if method == "SignBatch" else result.token.encode():
                call.set_result(Signed(signature, version))
            else:
                call.fail(error_of(result.error.code, result.error.message))
