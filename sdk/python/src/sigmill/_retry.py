"""When to try again, and with how many items, by the rules of docs/api.md."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from grpc import StatusCode
from sigmill._errors import Error, OverLimit, Unavailable, error_of

MAX_BATCH_ITEMS = 1024
_FIRST_CONTACT_SECONDS = 3  # a server that has never answered is likely a wrong address
_MAX_PUSHBACK_SECONDS = 600
_MAX_RESETS = 5
_QUOTA_SECONDS = 60  # a quota can be raised, and only a larger batch finds that out
_LOST = StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED, StatusCode.CANCELLED


@dataclass
class Failure(Exception):
    """How gRPC has ended one attempt. Callers never see it."""

    code: StatusCode
    text: str
    trailers: dict[str, str]
    items: int
    resend: bool = False  # at once, since the next attempt will differ

    def hint(self, name: str) -> int:
        try:
            return int(self.trailers[name])
        except (KeyError, ValueError):
            return -1


class RetryState:
    """One call's."""

    since: float
    failures = resets = 0
    shed = False  # at the last attempt


class Retrier:
    """What all calls of a client have learnt."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._last_success = 0.0
        self._size = self._quota = MAX_BATCH_ITEMS
        self._quota_until = 0.0

    @property
    def batch_size(self) -> int:
        return min(self._size, self._quota) if time.monotonic() < self._quota_until else self._size

    def note_success(self, items: int, sent: float) -> None:
        self._last_success = time.monotonic()
        if self._last_success - sent <= self._timeout / 4:
            self._size = min(max(self._size, 2 * items), MAX_BATCH_ITEMS)

    def note_failure(self, failure: Failure) -> None:
        if (quota := failure.hint("sigmill-largest-batch")) > 0:
            self._quota, self._quota_until = quota, time.monotonic() + _QUOTA_SECONDS
            failure.resend = quota < failure.items
        if failure.code == StatusCode.DEADLINE_EXCEEDED and failure.items:
            self._size = min(self._size, (failure.items + 1) // 2)

    def _stalled(self, since: float) -> float:
        return time.monotonic() - max(since, self._last_success)

    def next_timeout(self, states: Sequence[RetryState]) -> float:
        """For the next attempt of these calls."""
        if any(map(attrgetter("shed"), states)):
            return self._timeout
        stalled = self._stalled(max(map(attrgetter("since"), states)))
        return max(self._timeout - stalled, self._timeout / 8)

    def backoff(self, failure: Failure, state: RetryState) -> float | Error:
        """The wait before the next attempt, or else the error to end with."""
        if failure.resend:
            return 0
        pushback = failure.hint("grpc-retry-pushback-ms") / 1000
        state.shed = failure.code == StatusCode.RESOURCE_EXHAUSTED and pushback >= 0
        # A proxy whose server dies resets the stream, and gRPC has no code of its own for that.
        reset = failure.code in (StatusCode.INTERNAL, StatusCode.UNKNOWN)
        reset = reset and failure.hint("sigmill-server-fault") < 0 and state.resets < _MAX_RESETS
        if not (state.shed or reset or failure.code in _LOST):
            return error_of(failure.code.value[0], failure.text)

        pushback = min(max(pushback, 0), _MAX_PUSHBACK_SECONDS)
        limit = self._timeout + pushback
        if not (self._last_success or state.shed):
            limit = min(self._timeout, _FIRST_CONTACT_SECONDS)
        if (stalled := self._stalled(state.since)) >= limit:
            kind = OverLimit if state.shed else Unavailable
            return kind(f"gave up after {stalled:.0f} s on {failure.text}")
        wait = max(pushback, min(0.01 * (1 << min(state.failures, 7)), 1))
        state.failures += 1
        state.resets += reset
        return wait * random.uniform(1, 1.25)
