"""What goes in and comes out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any, NamedTuple, TypeAlias

from sigmill._errors import InvalidArgument

# Bytes, or a file in binary mode, which is read from where it stands. Either may have any size.
Message: TypeAlias = bytes | bytearray | memoryview | IO[bytes]

_BUFFERS = bytes, bytearray, memoryview
MESSAGE_BYTES = 1 << 20  # the most that a server takes in one piece

# How far sign_many reads ahead.
WINDOW_ITEMS = 2048
WINDOW_BYTES = 16 << 20


@dataclass(frozen=True, slots=True)
class Signed:
    signature: bytes = field(repr=False)
    key_version: int


@dataclass(frozen=True, slots=True)
class Packed:
    """Signatures end to end, all by one version of the key. `packed[i]` is a view of the i-th."""

    signatures: bytes = field(repr=False)
    key_version: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> memoryview:
        start = range(self.count)[index] * (size := len(self.signatures) // self.count)
        return memoryview(self.signatures)[start : start + size]


@dataclass(frozen=True, slots=True)
class PublicKey:
    algorithm: str
    key_version: int
    raw: bytes = field(repr=False)
    pem: str = field(repr=False)
    kid: str = ""


@dataclass(frozen=True, slots=True)
class KeyVersion:
    key_version: int
    state: str  # current, enabled, staged, retired, disabled, destroyed or missing
    algorithm: str  # these two are empty if it is gone
    kid: str
    created: datetime | None


@dataclass(frozen=True, slots=True)
class KeyInfo:
    name: str
    key_version: int  # that signs, or 0
    versions: tuple[KeyVersion, ...]


@dataclass(frozen=True, slots=True)
class KeyChange:
    made: bool  # False if a rotation was not due
    key_version: int  # that it concerns, or 0 for the key as a whole
    key: KeyInfo


class Terms(NamedTuple):
    """What the items of one batch have in common."""

    key: str
    version: int
    deterministic: bool
    bulk: bool
    jwt_type: str | None = None  # the items are claims, and their results tokens

    @classmethod
    def of(cls, key: str, version: int, deterministic: bool, bulk: bool = False) -> "Terms":
        check_key(key, version)
        return cls(key, version, bool(deterministic), bulk)

    def fields(self) -> dict[str, Any]:
        """As a request to sign has them."""
        return {"key": self.key, "key_version": self.version, "deterministic": self.deterministic}


def frozen(message: Message) -> bytes | IO[bytes]:
    """A buffer is copied, since its owner may fill it again before it is sent."""
    if isinstance(message, _BUFFERS):
        return bytes(message)
    if not hasattr(message, "read"):
        kind = type(message).__name__
        raise InvalidArgument(f"a message is bytes or a binary file, not {kind}; encode() a text")
    return message


def frozen_all(messages: Iterable[bytes | bytearray | memoryview]) -> list[bytes]:
    listed = list(messages)
    if isinstance(messages, _BUFFERS) or not all(
        issubclass(k, _BUFFERS) for k in set(map(type, listed))
    ):
        raise InvalidArgument("give a list of messages, each as bytes; encode() a text")
    return list(map(bytes, listed))


def checked_context(context: bytes) -> bytes:
    if not isinstance(context, _BUFFERS) or len(bytes(context)) > 255:
        raise InvalidArgument("a context is up to 255 bytes; encode() a text")
    return bytes(context)


def check_key(key: str, version: int) -> None:
    if not isinstance(key, str) or not key.isascii():
        raise InvalidArgument("a key's name is a str in ASCII")
    if not isinstance(version, int) or not 0 <= version < 1 << 32:
        raise InvalidArgument("a key's version is a whole number, or 0 for the current one")


def checked_signature(signature: bytes) -> bytes:
    if not isinstance(signature, _BUFFERS):
        raise InvalidArgument("a signature is bytes, such as the .signature of what sign() gives")
    return bytes(signature)


def held_bytes(message: bytes | IO[bytes]) -> int:
    """A file counts as a full window, since its iterator may close it on moving to the next."""
    return len(message) if isinstance(message, bytes) else WINDOW_BYTES
