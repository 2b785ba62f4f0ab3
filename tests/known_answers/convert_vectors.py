"""Turns the public test vectors into the flat file that the known-answer suite reads.

That suite also runs where there is no JSON, gzip or SHA-2 library: under emulators, and on machines
that have only a GPU driver. A line is a kind followed by name=value fields, with bytes in hex.
"""

import argparse
import gzip
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def acvp_cases(folder: Path, first_only: bool) -> Iterator[Json]:
    """Each case, merged with its group's fields and its expected result."""
    prompt, expected = (
        json.loads(gzip.decompress((folder / f"{name}.json.gz").read_bytes()))
        for name in ("prompt", "expectedResults")
    )
    results = {test["tcId"]: test for group in expected["testGroups"] for test in group["tests"]}
    for group in prompt["testGroups"]:
        for test in group["tests"][: 1 if first_only else None]:
            yield group | test | results[test["tcId"]]


def prehash(name: str, message: bytes) -> str:
    if name == "SHAKE-128":
        return hashlib.shake_128(message).hexdigest(32)
    if name == "SHAKE-256":
        return hashlib.shake_256(message).hexdigest(64)
    known_as = name.lower().replace("sha2-", "sha").replace("-", "_").replace("/", "_")
    return hashlib.new(known_as, message).hexdigest()


def message_fields(case: Json) -> Json:
    if case.get("externalMu"):
        return {"mu": case["mu"]}
    if case["signatureInterface"] == "internal":
        return {"framed": case["message"]}
    if case["preHash"] == "pure":
        return {"message": case["message"], "context": case["context"]}
    digest = prehash(case["hashAlg"], bytes.fromhex(case["message"]))
    return {"hash": case["hashAlg"], "digest": digest, "context": case["context"]}


def records(vectors: Path, subset: bool) -> Iterator[tuple[str, Json]]:
    def mldsa(name: str) -> Iterator[tuple[Json, Json]]:
        for case in acvp_cases(vectors / "acvp-mldsa" / f"ML-DSA-{name}-FIPS204", subset):
            yield case, {"id": case["tcId"], "alg": case["parameterSet"]}

    for case, head in mldsa("keyGen"):
        yield "keygen", head | {name: case[name] for name in ("seed", "pk", "sk")}
    for case, head in mldsa("sigGen"):
        keys = {"sk": case["sk"], "rnd": case.get("rnd", "00" * 32), "signature": case["signature"]}
        yield "sign", head | keys | message_fields(case)
    for case, head in mldsa("sigVer"):
        keys = {"pk": case["pk"], "signature": case["signature"], "valid": int(case["testPassed"])}
        yield "verify", head | keys | message_fields(case)

    rejections = json.loads((vectors / "acvp-rejection-kats" / "kats.json").read_text())
    for number, case in enumerate(rejections, 1):
        head = {"id": number, "alg": case["parameterSet"], "framed": case["mPrime"]}
        yield "rejection", head | {n: case[n] for n in ("seed", "keyHash", "signatureHash")}

    for bits in (128, 256):
        for case in acvp_cases(vectors / "acvp-shake" / f"SHAKE-{bits}-FIPS202", subset):
            if case["len"] % 8 == 0 and case["outLen"] % 8 == 0:
                message = case["msg"][: case["len"] // 4]
                yield f"shake{bits}", {"id": case["tcId"], "message": message, "digest": case["md"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="the folder of public vectors")
    parser.add_argument("output", type=Path, help="removed if that folder is absent")
    parser.add_argument("--subset", action="store_true", help="one case of each ACVP group")
    arguments = parser.parse_args()
    arguments.output.unlink(missing_ok=True)
    if not arguments.vectors.is_dir():
        print(f"{arguments.vectors} is absent; the tests that need it will be skipped")
        return
    with arguments.output.open("w") as output:
        for kind, fields in records(arguments.vectors, arguments.subset):
            print(kind, *(f"{name}={value}" for name, value in fields.items()), file=output)


if __name__ == "__main__":
    main()
