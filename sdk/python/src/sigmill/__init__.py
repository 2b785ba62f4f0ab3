"""Signs with ML-DSA (FIPS 204) on a Sigmill server. sigmill.aio has the same for asyncio.

with sigmill.Client("127.0.0.1:50051") as client:
    signature = client.sign("release", b"a message").signature
"""

from sigmill import aio
from sigmill._blocking import Client
from sigmill._errors import (
    DeadlineExceeded,
    Error,
    InvalidArgument,
    InvalidToken,
    KeyExists,
    KeyNotFound,
    KeyUnusable,
    OverLimit,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
    Unsupported,
)
from sigmill._values import KeyChange, KeyInfo, KeyVersion, Message, Packed, PublicKey, Signed

__all__ = [
    "Client",
    "DeadlineExceeded",
    "Error",
    "InvalidArgument",
    "InvalidToken",
    "KeyChange",
    "KeyExists",
    "KeyInfo",
    "KeyNotFound",
    "KeyUnusable",
    "KeyVersion",
    "Message",
    "OverLimit",
    "Packed",
    "PermissionDenied",
    "PublicKey",
    "Signed",
    "Unauthenticated",
    "Unavailable",
    "Unsupported",
    "aio",
]
