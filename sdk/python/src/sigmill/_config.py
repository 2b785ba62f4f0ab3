"""How to reach a server."""

import codecs
import ipaddress
import json
import os
import re
import socket
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias, TypedDict

import grpc
from sigmill._errors import InvalidArgument, Unavailable

Pem: TypeAlias = bytes | str | os.PathLike[str]  # itself, or its file


class Options(TypedDict, total=False):
    token: str | None  # [$SIGMILL_TOKEN]
    token_file: str | os.PathLike[str] | None  # in its place
    tls: bool  # with the system's authorities; each of the next four implies it
    tls_ca: Pem | None  # [$SIGMILL_TLS_CA]
    tls_cert: Pem | None  # [$SIGMILL_TLS_CERT]
    tls_key: Pem | None  # [$SIGMILL_TLS_KEY]
    tls_name: str | None  # in the server's certificate [its host]
    allow_insecure: bool  # a token may leave this machine without TLS
    timeout: float  # give up after so many seconds without any answer [60]


_DNS = "dns:///"
_ROUND_ROBIN = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": "sigmill.v1.Signer"},
}
_ARGUMENTS = {
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.use_local_subchannel_pool": 1,
    # A replica that has frozen keeps its connections, and only a ping finds that out.
    "grpc.keepalive_time_ms": 4000,
    "grpc.keepalive_timeout_ms": 6000,
    "grpc.http2.ping_timeout_ms": 6000,
    "grpc.http2.max_pings_without_data": 0,
}


Source: TypeAlias = bytes | Path | None
_SECRETS = "token_file", "tls_ca", "tls_key", "tls_cert"


def _pem_source(name: str, given: Pem | None) -> Source:
    given = given or os.environ.get(f"SIGMILL_{name.upper()}")
    if isinstance(given, str) and "-----BEGIN " in given:
        return given.encode()
    if not given:
        return None
    return given if isinstance(given, bytes) else Path(given).absolute()


def _token_source(options: Options) -> Source:
    token, file = options.get("token"), options.get("token_file")
    if token and file:
        raise InvalidArgument("give token or token_file, not both")
    if file:
        return Path(file).absolute()
    token = os.environ.get("SIGMILL_TOKEN", "") if token is None else token
    return token.strip().encode(errors="surrogatepass") or None


def _read(name: str, source: Source) -> bytes | None:
    try:
        text = source.read_bytes() if isinstance(source, Path) else source
    except OSError as error:
        raise InvalidArgument(f"cannot read {name}: {error}") from None
    if text is None:
        return None
    if name != "token_file":
        if b"-----BEGIN " not in text:
            raise InvalidArgument(f"{name} is not in PEM")
        return text
    if isinstance(source, Path):
        text = text.removeprefix(codecs.BOM_UTF8).partition(b"\n")[0].strip()
    if not re.fullmatch(b"[!-~]+", text):
        raise InvalidArgument("the token is empty, or has a space or a character that is not ASCII")
    return text


def _host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([^\]]+)\]|([^\s:/]+)):(\d{1,5})", address.strip())
    if not found or not 0 < int(found[3]) < 1 << 16:
        raise InvalidArgument(f"{address!r} is neither HOST:PORT nor unix:PATH")
    return found[1] or found[2], int(found[3])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _list_target(hosts: list[tuple[str, int]]) -> str:
    """gRPC takes a list only of numbers of one family, so IPv4 is mapped into IPv6."""
    numbers = set()
    for host, port in hosts:
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except OSError as error:
            raise Unavailable(f"cannot look up {host}: {error}") from None
        for family, *_, (number, *_) in found:
            numbers.add(f"[{'::ffff:' if family == socket.AF_INET else ''}{number}]:{port}")
    return "ipv6:" + ",".join(sorted(numbers))


@dataclass(frozen=True)
class Config:
    """Settings that have been checked, and completed from the environment."""

    address: str
    timeout: float
    target: str
    arguments: dict[str, int | str]
    tls: bool
    sources: tuple[Source, ...] = field(repr=False)  # of the _SECRETS
    secrets: tuple[bytes | None, ...] = field(repr=False)

    @classmethod
    def of(cls, address: str | None, options: Options) -> "Config":
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"there is no option {min(unknown)!r}")
        if not (address := (address or os.environ.get("SIGMILL_SERVER", "")).strip()):
            raise InvalidArgument("give the server's address, or set SIGMILL_SERVER")
        listed = [] if address.startswith("unix:") else address.removeprefix(_DNS).split(",")
        hosts = [_host_and_port(each) for each in listed]
        local = all(_is_loopback(host) for host, _ in hosts)

        ca = _pem_source("tls_ca", options.get("tls_ca"))
        certificate = _pem_source("tls_cert", options.get("tls_cert"))
        key = _pem_source("tls_key", options.get("tls_key"))
        sources = (token := _token_source(options), ca, key, certificate)
        secrets = tuple(map(_read, _SECRETS, sources))
        name = options.get("tls_name")
        tls = bool(options.get("tls") or ca or certificate or name)
        if bool(certificate) != bool(key):
            raise InvalidArgument("tls_cert and tls_key go together")
        if token and not (tls or local or options.get("allow_insecure")):
            raise InvalidArgument(
                "the token would leave this machine without TLS; give tls=True or tls_ca, "
                "or else allow_insecure=True"
            )
        if not 0 < (timeout := options.get("timeout", 60)) <= 86400:
            raise InvalidArgument("timeout must be a number of seconds, up to 86400")

        arguments: dict[str, int | str] = dict(_ARGUMENTS)
        target = _DNS + listed[0] if listed else address
        if len(hosts) > 1:
            target, name = _list_target(hosts), name or hosts[0][0]  # without its port
        if local or len(hosts) > 1:
            arguments["grpc.enable_http_proxy"] = 0
        if address.startswith(_DNS) or len(hosts) > 1:
            arguments["grpc.service_config"] = json.dumps(_ROUND_ROBIN)
        if name:
            arguments["grpc.ssl_target_name_override"] = arguments["grpc.default_authority"] = name
        return cls(address, timeout, target, arguments, tls, sources, secrets)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        token = self.secrets[0]
        return (("authorization", f"Bearer {token.decode()}"),) if token else ()

    @property
    def pems(self) -> tuple[bytes | None, ...]:
        return self.secrets[1:]

    def _check_pem_files(self) -> None:
        """gRPC takes any, and fails only at the handshake."""
        _, ca, key, certificate = self.sources
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if isinstance(ca, Path):
            context.load_verify_locations(ca)
        if isinstance(key, Path) and isinstance(certificate, Path):
            context.load_cert_chain(certificate, key, password="")

    def reread(self) -> "Config":
        """A file that is faulty, as while it is being replaced, leaves all as it was."""
        try:
            if all(each.is_file() for each in self.sources if isinstance(each, Path)):
                fresh = replace(self, secrets=tuple(map(_read, _SECRETS, self.sources)))
                if fresh.pems != self.pems:
                    self._check_pem_files()
                return fresh
        except (InvalidArgument, OSError):
            pass
        return self

    def open(self) -> grpc.Channel:
        """Not one of grpc.aio's, which serves only one event loop in a process without faults."""
        arguments = list(self.arguments.items())
        if not self.tls:
            return grpc.insecure_channel(self.target, arguments)
        return grpc.secure_channel(self.target, grpc.ssl_channel_credentials(*self.pems), arguments)
