"""Checks that includes point one way, as docs/architecture.md says."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GRPC = ("grpc", "google/protobuf", "sigmill/v1", "kms/")
COMMON = ("mldsa/", "base/", "absl/", "openssl/", "nlohmann/")
ENGINE = (*COMMON, "host/", "keys/")
CORE = (*ENGINE, "server/core/", "server/audit/")
GUEST = ("mldsa/", "keys/formats/key_parts.h", "sigmill/sigmill.h")  # in other people's processes
MODULE = (*GUEST, "sdk/c/owned.h", "sdk/c/fork.h")
SYSTEM = ("sys/", "arpa/")

# What each folder may include, beside itself and the headers of the language and the system. The
# longest name that fits a file decides.
ALLOWED: dict[str, tuple[str, ...]] = {
    "mldsa": (),
    "cpu_fallback": ("mldsa/",),
    "kernels": ("mldsa/",),
    "base": COMMON,
    "host": (*COMMON, "cpu_fallback/", "kernels/", "boost/interprocess/"),
    "keys": (*COMMON, "cpu_fallback/reference/"),
    "embedded": (),
    "proto": (),
    "client": (*ENGINE, *GRPC, "proto/"),
    "server": CORE,
    "server/audit": (*ENGINE, "cpu_fallback/cpu_backends.h"),
    "server/core": CORE,
    "server/config": (*CORE, "toml++/"),
    "server/grpc": (*CORE, *GRPC, "proto/", "server/config/", "server/net/", "boost/crc"),
    "server/http": (*CORE, "server/config/", "server/net/", "boost/"),
    "server/http_api": (*CORE, "server/http/exchange.h", "server/net/host_names.h"),
    "server/net": (*COMMON, "jemalloc/", "linux/", "netinet/"),
    "server/monitoring": (
        *CORE,
        "server/config/",
        "server/http/",
        "server/net/",
        "boost/",
        "prometheus/",
    ),
    "sdk/cpp": (*ENGINE, "sigmill/client.h", "sigmill/local.h", "client/"),
    "sdk/c": (*GUEST, "base/limits.h", "cpu_fallback/cpu_backends.h", "host/self_test.h"),
    "sdk/agent": (*ENGINE, "client/", "sdk/c/protocol.h", "server/config/toml_table.h"),
    "sdk/pkcs11": (
        *MODULE,
        "base/hasher.h",
        "base/openssl.h",
        "base/text.h",
        "openssl/",
        "p11-kit/",
    ),
    "sdk/openssl": (*MODULE, "base/openssl.h", "openssl/"),
    "cli": (*ENGINE, "client/", "server/", "sdk/agent/", "CLI/"),
    "cli/batch": (*ENGINE, "client/", "cli/files/", "cli/terminal/", "cli/exit.h"),
    "cli/files": (*COMMON, "cli/terminal/"),
    "cli/load": (*ENGINE, "client/", "cli/terminal/"),
    "cli/manifest": (
        *COMMON,
        "client/any_size.h",
        "keys/formats/dsse.h",
        "cli/batch/",
        "cli/files/",
    ),
    "cli/terminal": COMMON,
}


def faults(path: Path, text: str) -> list[str]:
    room = max((room for room in ALLOWED if path.is_relative_to(room)), key=len)
    allowed = () if "include" in path.parts else (f"{room}/", *SYSTEM, *ALLOWED[room])
    return [
        f"{path} may not include {name}"
        for name in re.findall(r'^#include [<"](\S+/\S+)[>"]', text, re.M)
        if not name.startswith(allowed)
    ]


def main() -> None:
    for planted in ("server/grpc/wire.h", "grpcpp/server.h", "boost/beast.hpp"):
        if not faults(Path("server/core/planted.cc"), f'#include "{planted}"'):
            sys.exit("the check missed a planted include")
    found = [
        fault
        for folder in sorted({Path(room).parts[0] for room in ALLOWED})
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cc", ".cu", ".cuh")
        for fault in faults(path.relative_to(ROOT), path.read_text())
    ]
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
