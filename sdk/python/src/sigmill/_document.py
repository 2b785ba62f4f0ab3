"""A message that need not be in memory. Reading it blocks, so that belongs on another thread."""

import asyncio
import hashlib
import io
import os
import stat
import threading
from collections.abc import Iterator, Sequence
from typing import IO

from sigmill._errors import Error, InvalidArgument
from sigmill._values import MESSAGE_BYTES

_PIECE_BYTES = 1 << 18


def _stamp(file: IO[bytes]) -> tuple[int, int] | None:
    """It changes whenever a regular file does."""
    if not isinstance(getattr(file, "raw", file), io.FileIO):
        return None
    file.flush()  # what the caller has written may still be in its buffer
    status = os.fstat(file.fileno())
    return (status.st_size, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else None


class Document:
    def __init__(self, message: bytes | IO[bytes]) -> None:
        self._file = io.BytesIO(message) if isinstance(message, bytes) else message
        self._lock = threading.Lock()  # an upload that was given up may still be reading
        self._begun = False
        self._stamp = _stamp(self._file)
        start = bytearray()
        while len(start) <= MESSAGE_BYTES and (piece := self._read()):
            start += piece
        self.start = bytes(start)
        self.large = len(start) > MESSAGE_BYTES
        seekable = getattr(self._file, "seekable", bool)()
        self._rest_at = self._file.tell() if seekable else None

    @property
    def rereadable(self) -> bool:
        return self._rest_at is not None

    def _read(self) -> bytes:
        piece = self._file.read(_PIECE_BYTES)
        if not isinstance(piece, bytes):
            raise InvalidArgument('a file must be blocking and binary, as from open(name, "rb")')
        if not piece and _stamp(self._file) != self._stamp:
            raise InvalidArgument("the file has changed while it was read")
        return piece

    def pieces(self) -> Iterator[bytes]:
        """All of it, from the start."""
        if self._begun and self._rest_at is None:
            raise Error("the upload failed, and a file that cannot seek cannot be sent again")
        self._begun = True
        return self._pieces()

    def _pieces(self) -> Iterator[bytes]:
        for at in range(0, len(self.start), _PIECE_BYTES):
            yield self.start[at : at + _PIECE_BYTES]
        position = self._rest_at
        while True:
            with self._lock:
                if position is not None:
                    self._file.seek(position)
                piece = self._read()
            if not piece:
                return
            position = None if position is None else position + len(piece)
            yield piece

    async def mus(self, public_keys: Sequence[bytes], context: bytes) -> list[bytes]:
        """The message representative of FIPS 204 under each key."""
        framing = bytes([0, len(context)]) + context
        hashes = [hashlib.shake_256(hashlib.shake_256(k).digest(64) + framing) for k in public_keys]
        cancelled = threading.Event()

        def absorb() -> None:
            for piece in self.pieces():
                if cancelled.is_set():
                    return
                for each in hashes:
                    each.update(piece)

        try:
            await asyncio.to_thread(absorb)
        finally:
            cancelled.set()
        return [each.digest(64) for each in hashes]
