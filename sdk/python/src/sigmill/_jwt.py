"""JSON Web Tokens: their form, their claims, and the keys that verify them."""

import asyncio
import base64
import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sigmill._connection import Connection
from sigmill._errors import InvalidArgument, InvalidToken, KeyUnusable
from sigmill.v1 import signer_pb2 as api

mldsa: Any = None  # without it, the server verifies
with suppress(ImportError):
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric import mldsa

_SIGNATURE_BYTES = {"ML-DSA-44": 2420, "ML-DSA-65": 3309, "ML-DSA-87": 4627}
_CLAIMS_BYTES = 512 << 10
_KEEP_SECONDS = 60  # so a version that is disabled stops verifying
_REFRESH_SECONDS = 0.1  # at most that often, since anyone can make up a kid


def encode_claims(claims: Mapping[str, Any] | str) -> bytes:
    try:
        if not isinstance(claims, str):
            claims = json.dumps({**claims}, separators=(",", ":"), allow_nan=False)
        encoded = claims.encode()
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"the claims are a dict for JSON, or its text: {error}") from None
    if len(encoded) > _CLAIMS_BYTES:
        raise InvalidArgument("the claims have over 512 KiB")
    return encoded


def _decode(part: str) -> bytes:
    """Strictly, or else one token would have many spellings."""
    decoded = base64.urlsafe_b64decode(part + "==")
    if base64.urlsafe_b64encode(decoded).decode().rstrip("=") != part:
        raise ValueError("a part is not base64url without padding")
    return decoded


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) != len(pairs):
        raise ValueError("a name appears twice")
    return members


def _object(text: bytes) -> dict[str, Any]:
    value = json.loads(text.decode(), object_pairs_hook=_unique, parse_constant=int)
    if not isinstance(value, dict):
        raise ValueError("a part is not a JSON object")
    return value


@dataclass(frozen=True)
class Token:
    signing_input: bytes
    signature: bytes
    kid: str
    claims: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Token":
        if not isinstance(text, str):
            raise InvalidArgument("a token is a str")
        text = text.strip()
        text = text[7:].lstrip() if text[:7].lower() == "bearer " else text
        try:
            if len(text) > 2 * _CLAIMS_BYTES or text.count(".") != 2:
                raise ValueError("it is not three parts with dots between them, within 1 MiB")
            head, payload, signature = map(_decode, text.split("."))
            header, claims = _object(head), _object(payload)
        except (ValueError, RecursionError) as error:
            raise InvalidToken(f"the token is malformed: {error}") from None
        if "crit" in header or _SIGNATURE_BYTES.get(str(header.get("alg"))) != len(signature):
            raise InvalidToken("the token's header has crit, or its alg is not its signature's")
        return cls(text.rpartition(".")[0].encode(), signature, str(header.get("kid")), claims)

    def check_claims(self, issuer: str | None, audience: str | None, leeway: float) -> None:
        claims, now = self.claims, time.time()
        start, end = claims.get("nbf", -math.inf), claims.get("exp", math.inf)
        if {type(start), type(end)} - {int, float}:
            raise InvalidToken("the token's exp or nbf is not a number")
        if not (start <= now + leeway and now - leeway < end):
            raise InvalidToken("the token has expired, or is not valid yet")
        if issuer is not None and claims.get("iss") != issuer:
            raise InvalidToken(f"the token's issuer is not {issuer!r}")
        named = claims.get("aud")
        if audience is None and named is not None:
            raise InvalidToken("the token is for a certain audience; name yours with audience=")
        if audience is not None and audience not in (named if isinstance(named, list) else [named]):
            raise InvalidToken(f"the token is not for the audience {audience!r}")


class PublishedKeys:
    """The versions of one key that are not disabled, by their kids."""

    def __init__(self, connection: Connection, key: str) -> None:
        self._connection, self._key = connection, key
        self._keys: dict[str, Any] = {}
        self._as_of = self._tried_at = -math.inf
        self._refreshing: asyncio.Task[None] | None = None

    async def verifies(self, token: Token) -> bool:
        arrived = time.monotonic()
        if token.kid not in self._keys or arrived > self._as_of + _KEEP_SECONDS:
            while self._as_of < arrived:
                if self._refreshing is None or self._refreshing.done():
                    self._refreshing = asyncio.create_task(self._refresh())
                await asyncio.shield(self._refreshing)
        if (key := self._keys.get(token.kid)) is None:
            return False
        try:
            key.verify(token.signature, token.signing_input)
        except InvalidSignature:
            return False
        return True

    async def _refresh(self) -> None:
        await asyncio.sleep(max(self._tried_at + _REFRESH_SECONDS - time.monotonic(), 0))
        self._tried_at, keys = time.monotonic(), {}
        reply = await self._connection.call("DescribeKeys", api.DescribeKeysRequest(key=self._key))
        for version in reply.keys[0].versions:
            if version.state not in ("current", "enabled", "staged", "retired"):
                continue
            if version.kid in self._keys:
                keys[version.kid] = self._keys[version.kid]
                continue
            request = api.GetPublicKeyRequest(key=self._key, key_version=version.key_version)
            with suppress(KeyUnusable):
                found = await self._connection.call("GetPublicKey", request)
                kind = getattr(mldsa, found.algorithm.replace("-", "") + "PublicKey")
                keys[found.kid] = kind.from_public_bytes(found.raw)
        self._keys, self._as_of = keys, self._tried_at
