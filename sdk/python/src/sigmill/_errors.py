"""What can go wrong, and what to do about it."""

from grpc import StatusCode


class Error(Exception):
    """Any failure of a Sigmill client. Passing faults have been tried again already."""

    advice = ""

    def __str__(self) -> str:
        return ". ".join(filter(None, (super().__str__(), self.advice)))


class InvalidArgument(Error, ValueError):
    """An item or a setting is faulty."""


class Unauthenticated(Error):
    advice = "Give a token that the server knows, as token= or in SIGMILL_TOKEN"


class PermissionDenied(Error):
    advice = "See this caller's permissions and the key's rules in the server's configuration"


class KeyNotFound(Error):
    advice = "`sigmill key list` shows the keys of the server's directory"


class KeyUnusable(Error):
    advice = "Use another version, or have this one enabled or activated"


class KeyExists(Error):
    advice = "rotate_key() adds a version"


class Unsupported(Error):
    advice = "To manage keys, the server must run with --manage-keys"


class OverLimit(Error):
    advice = "Send less, or have the limit raised"


class Unavailable(Error):
    advice = "Check the address, that the server runs, and that both sides agree on TLS"


class DeadlineExceeded(Error, TimeoutError):
    advice = "Try again, or give a longer timeout"


_KINDS: dict[int, type[Error]] = {
    code.value[0]: kind
    for code, kind in {
        StatusCode.INVALID_ARGUMENT: InvalidArgument,
        StatusCode.UNAUTHENTICATED: Unauthenticated,
        StatusCode.PERMISSION_DENIED: PermissionDenied,
        StatusCode.NOT_FOUND: KeyNotFound,
        StatusCode.FAILED_PRECONDITION: KeyUnusable,
        StatusCode.ALREADY_EXISTS: KeyExists,
        StatusCode.UNIMPLEMENTED: Unsupported,
        StatusCode.RESOURCE_EXHAUSTED: OverLimit,
    }.items()
}


def error_of(code: int, text: str) -> Error:
    """For a status of gRPC that is final."""
    return _KINDS.get(code, Error)(text)


class InvalidToken(Error):
    """A JSON Web Token is malformed, forged, out of date, or meant for someone else."""
