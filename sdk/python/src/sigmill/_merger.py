"""Merges single items into batches, with no timer.

Items on the same terms stand in one line, which a few senders serve. Each takes all that is waiting
whenever it is free. So batches grow only as fast as items come, and a lone one never waits.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

from sigmill._connection import BatchTooLarge, Connection
from sigmill._errors import Error, error_of
from sigmill._packer import Packer
from sigmill._values import Signed, Terms
from sigmill.v1 import signer_pb2 as api

_SENDERS = 4
_SENDERS_WHEN_FULL = 16  # a full batch gains nothing by waiting
_MERGED_ITEMS = 64  # up to here, a server queues a batch as it would single calls
_BULK_ITEMS = 256
_BATCH_BYTES = 1 << 20  # and one item more
_QUOTA_MEMORY = 60  # seconds; a quota can be raised, and only a larger batch finds that out


@dataclass(slots=True)
class _Waiting:
    item: dict[str, bytes]  # an Item's fields; one that was built here would have to be copied
    size: int
    since: float
    result: "asyncio.Future[Signed]"


@dataclass
class _Line:
    batch_items: int
    waiting: deque[_Waiting] = field(default_factory=deque)
    senders: int = 0


class Merger:
    def __init__(self, connection: Connection, packer: Packer) -> None:
        self._connection = connection
        self._packer = packer
        self._lines: dict[Terms, _Line] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly
        self._quota, self._quota_until = 0, 0.0

    def sign(self, terms: Terms, item: dict[str, bytes], size: int) -> "asyncio.Future[Signed]":
        loop = asyncio.get_running_loop()
        if (line := self._lines.get(terms)) is None:
            line = self._lines[terms] = _Line(_BULK_ITEMS if terms.bulk else _MERGED_ITEMS)
        result: asyncio.Future[Signed] = loop.create_future()
        line.waiting.append(_Waiting(item, size, time.monotonic(), result))
        full = len(line.waiting) > line.batch_items * line.senders
        if line.senders < (_SENDERS_WHEN_FULL if full else _SENDERS):
            line.senders += 1
            task = loop.create_task(self._serve(terms, line))
            self._tasks.add(task)
            task.add_done_callback(lambda done: self._leave(done, terms, line))
        return result

    async def drain(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _take(self, line: _Line) -> list[_Waiting]:
        most = line.batch_items
        if time.monotonic() < self._quota_until:
            most = min(most, self._quota)
        batch: list[_Waiting] = []
        size = 0
        while line.waiting and len(batch) < most and size < _BATCH_BYTES:
            if not (waiting := line.waiting.popleft()).result.done():  # or else it was cancelled
                batch.append(waiting)
                size += waiting.size
        return batch

    async def _serve(self, terms: Terms, line: _Line) -> None:
        while batch := self._take(line):
            try:
                await self._send(terms, batch)
            except BatchTooLarge as refusal:
                if refusal.largest < len(batch):
                    self._quota = refusal.largest
                    self._quota_until = time.monotonic() + _QUOTA_MEMORY
                    line.waiting.extendleft(reversed(batch))
                else:
                    _fail(batch, refusal)
            except Exception as error:
                _fail(batch, error)
        line.senders -= 1
        if line.senders == 0:
            del self._lines[terms]

    def _leave(self, task: "asyncio.Task[None]", terms: Terms, line: _Line) -> None:
        """A sender is cancelled when its loop ends. The client may go on in another."""
        self._tasks.discard(task)
        if task.cancelled() and self._lines.get(terms) is line:
            line.senders -= 1
            if line.senders == 0:
                del self._lines[terms]

    async def _send_packed(self, terms: Terms, batch: list[_Waiting]) -> bool:
        contexts = {waiting.item.get("context") for waiting in batch}  # mu has none
        if len(contexts) > 1 or (context := contexts.pop()) is None:
            return False
        messages = [waiting.item["message"] for waiting in batch]
        packed = await self._packer.sign(terms, messages, context, batch[-1].since)
        if packed is None:
            return False
        size = len(packed[0])
        for start, waiting in zip(range(0, len(packed.signatures), size), batch, strict=True):
            if not waiting.result.done():
                waiting.result.set_result(
                    Signed(packed.signatures[start : start + size], packed.key_version)
                )
        return True

    async def _send(self, terms: Terms, batch: list[_Waiting]) -> None:
        if terms.bulk and await self._send_packed(terms, batch):
            return
        request = api.SignBatchRequest(
            key=terms.key,
            key_version=terms.version,
            deterministic=terms.deterministic,
            items=[waiting.item for waiting in batch],
        )
        headers = () if terms.bulk else (("sigmill-merged", "1"),)
        reply = await self._connection.call("SignBatch", request, *headers, since=batch[-1].since)
        if len(reply.results) != len(batch):
            raise Error("the server's reply has the wrong number of results")
        version = reply.key_version
        for waiting, result in zip(batch, reply.results, strict=True):
            if waiting.result.done():
                continue
            if signature := result.signature:
                waiting.result.set_result(Signed(signature, version))
            else:
                waiting.result.set_exception(error_of(result.error.code, result.error.message))


def _fail(batch: list[_Waiting], error: Exception) -> None:
    """Each gets an exception of its own, since raising one adds to its traceback."""
    for waiting in batch:
        if not waiting.result.done():
            own = type(error)(*error.args) if isinstance(error, Error) else Error(str(error))
            waiting.result.set_exception(own)
