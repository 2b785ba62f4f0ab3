"""Plants the faults of faults.toml one at a time, in a copy of the source, and requires that the
tests find each. Arguments, if any, choose faults by a part of their names."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build" / "faults"
SOURCE, BUILD = WORK / "source", WORK / "build"
BIN = BUILD / "bin"
PYTEST = [sys.executable, "-B", "-m", "pytest", "-qx"]


def command_of(tests: str) -> tuple[str, list[str]]:
    """The target to build, and the command that must fail."""
    kind, *rest = tests.split()
    if kind == "answers":
        return "sigmill-answers", [f"{BIN}/sigmill-answers", *rest]
    if kind == "simulated":
        return "sigmill-rig-simt", [f"{BIN}/sigmill-rig-simt", "answers", "cuda", *rest]
    if kind == "unit":
        return "sigmill-unit-tests", [f"{BIN}/sigmill-unit-tests", f"--gtest_filter={rest[0]}"]
    if kind == "core":
        program = "sigmill-core-unit-tests"
        return program, [f"{BIN}/{program}", f"--gtest_filter={rest[0]}"]
    if kind == "embedded":
        program = "sigmill-embedded-check"
        return program, [f"{BIN}/{program}", f"{BUILD}/lib/libembedded-fast.so", *rest]
    target = "sigmill-guest-unit-tests" if kind == "sdk" else "sigmill"
    return target, [*PYTEST, f"{ROOT}/tests/{kind}/test_{rest[0]}.py", "-k", rest[1]]


def passes(tests: str) -> bool:
    target, command = command_of(tests)
    built = subprocess.run(
        ["cmake", "--build", BUILD, "--target", target], capture_output=True, text=True, check=False
    )
    if built.returncode != 0:
        sys.exit(f"it does not compile:\n{built.stdout}")
    environment = os.environ | {"SIGMILL_BIN": str(BIN)}
    limited = ["timeout", "--kill-after=5", "90", *command]  # a fault may also show as a hang
    done = subprocess.run(limited, env=environment, capture_output=True, check=False)
    return done.returncode == 0


def copy_source() -> None:
    """Only what differs, so that the last build still counts."""
    listed = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in filter(lambda name: (ROOT / name).exists(), listed.splitlines()):
        copy = SOURCE / name
        if not copy.exists() or copy.read_bytes() != (ROOT / name).read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy)


def main() -> None:
    table = tomllib.loads(Path(__file__).with_name("faults.toml").read_text())
    faults = {
        name: f for name, f in table.items() if any(part in name for part in sys.argv[1:] or [""])
    }
    copy_source()
    for name, fault in faults.items():
        if (SOURCE / fault["file"]).read_text().count(fault["old"]) != 1:
            sys.exit(f"'{name}' no longer has one place in {fault['file']}")
    options = [
        "-DSIGMILL_CUDA=OFF",
        "-DCMAKE_CXX_FLAGS_RELEASE=-Og",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
    ]
    subprocess.run(
        ["cmake", "-G", "Ninja", "-S", SOURCE, "-B", BUILD, *options],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    for tests in {fault["tests"] for fault in faults.values()}:
        if not passes(tests):
            sys.exit(f"'{tests}' fails without any fault")

    survivors = []
    for name, fault in faults.items():
        file = SOURCE / fault["file"]
        good = file.read_text()
        file.write_text(good.replace(fault["old"], fault["new"]))
        survived = passes(fault["tests"])
        file.write_text(good)
        survivors += [name] if survived else []
        print(f"{'SURVIVED' if survived else 'found   '}  {name}", flush=True)
    print(f"The tests found {len(faults) - len(survivors)} of {len(faults)} faults")
    sys.exit(1 if survivors or not faults else 0)


if __name__ == "__main__":
    main()
