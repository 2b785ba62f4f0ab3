"""Checks that includes point one way, as docs/architecture.md says."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GRPC = ("grpc", "google/protobuf", "sigmill/v1", "kms/")
COMMON = ("mldsa/", "base/", "absl/", "openssl/", "nlohmann/")

# What each folder may include, beside itself and the headers of the language and the system.
ALLOWED: dict[str, tuple[str, ...]] = {
    "mldsa": ("valgrind/",),
    "cpu_fallback": ("mldsa/",),
    "kernels": ("mldsa/",),
    "base": COMMON,
    "host": (*COMMON, "cpu_fallback/", "kernels/"),
    "keys": (*COMMON, "cpu_fallback/reference/"),
    "proto": (),
    "client": (*COMMON, *GRPC, "proto/"),
    "server": (*COMMON, *GRPC, "proto/", "host/", "keys/", "prometheus/", "toml++/", "boost/"),
    "library": (*COMMON, "sigmill/client.h", "sigmill/local.h", "client/", "host/", "keys/"),
    "cli": (*COMMON, "proto/", "client/", "server/", "host/", "keys/", "CLI/", "spdlog/"),
}
SYSTEM = ("sys/", "arpa/")


def faults(path: Path, text: str) -> list[str]:
    folder = path.parts[0]
    allowed = () if "include" in path.parts else (f"{folder}/", *SYSTEM, *ALLOWED[folder])
    return [
        f"{path} may not include {name}"
        for name in re.findall(r'^#include [<"](\S+/\S+)[>"]', text, re.M)
        if not name.startswith(allowed)
    ]


def main() -> None:
    if not faults(Path("host/planted.cc"), '#include "server/call.h"'):
        sys.exit("the check missed a planted include")
    found = [
        fault
        for folder in ALLOWED
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cc", ".cu", ".cuh")
        for fault in faults(path.relative_to(ROOT), path.read_text())
    ]
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
