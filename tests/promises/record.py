"""Has a release write its fixtures into tests/promises/released/COMMIT, which already holds the
inputs. `./dev record-release COMMIT` runs this with that release's own programs."""

import json
import os
import resource
import shutil
from pathlib import Path

import pytest
import surface
from harness import BIN, ROOT, Cli, run
from harness.pki import Pki
from scenario import (
    CUSTODY,
    KEYS,
    MANIFEST,
    PLAIN,
    PRINTED,
    RESUMED,
    SIGNED,
    call_everything,
    statuses,
    write_large_file,
)

RELEASE = ROOT / "tests/promises/released" / os.environ["SIGMILL_RELEASE"]


@pytest.fixture
def release():
    return RELEASE


def write_keys(cli):
    plain = KEYS[:2]
    cli.run("key", "create", "plain", *plain, "--alg", "ML-DSA-44")
    cli.run("key", "rotate", "plain", *plain)
    cli.run("key", "disable", "plain", *plain, "--key-version", 1)
    cli.run("key", "rotate", "plain", *plain, "--stage")
    cli.run("key", "create", "retired", *plain, "--alg", "ML-DSA-87")
    cli.run("key", "disable", "retired", *plain)
    expanded = cli.run("key", "export", "plain", *plain, "--form", "expanded").stdout
    cli.run("key", "import", "expanded", "-", *plain, stdin=expanded)
    cli.run("key", "create", "seal", *plain, "--alg", "ML-DSA-44")
    Path("seal.pem").write_bytes(cli.run("key", "public", "seal", *plain).stdout)
    cli.run("key", "create", "sealed", *KEYS)


def killed(calls, *command):
    kill = ["strace", "-o", os.devnull, "-e", f"inject={calls}:signal=KILL:when=2"]
    run(*kill, BIN / "sigmill", *command, status=-9)


def write_gone_versions_and_half_a_rekey(cli):
    key = ["k", "--keys", "custody"]
    cli.run("key", "create", *key, "--alg", "ML-DSA-44")
    for number in range(3):
        cli.run("key", "rotate", *key, "--request-id", number)
    cli.run("key", "disable", *key, "--key-version", 1)
    cli.run("key", "destroy", *key, "--key-version", 1)
    Path("custody/k.v2.pem").unlink()
    killed("/^rename", "key", "rekey", *key[1:], "--new-passphrase-file", "passphrase")
    Path("custody.jsonl").write_bytes(cli.run("key", "list", "--json", *CUSTODY).stdout)


def write_half_a_run(cli):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    cli.refuses(*RESUMED, preexec_fn=fill_the_disk)


def test_store(monkeypatch):
    monkeypatch.chdir(RELEASE / "stored")
    cli = Cli()
    write_keys(cli)
    for name, command in PRINTED.items():
        Path(name).write_bytes(cli.run(*command).stdout)
    write_large_file(Path())
    for name, form in SIGNED.items():
        cli.run("sign", *PLAIN, *form, "--deterministic", "--out", name)
    Path("large").unlink()
    write_half_a_run(cli)
    write_gone_versions_and_half_a_rekey(cli)
    cli.run("sign", *PLAIN, *MANIFEST, "--deterministic")
    cli.run("sign", *PLAIN, "--jws", "--lines", "expired.txt", "--out", "expired.out")


def test_list(api, cli, keys, stored, stored_server):
    pki = Pki(stored)
    server = stored_server()
    call_everything(api, server, pki)
    server.reload()
    for name, lines in {
        "flags": surface.flags(BIN / "sigmill"),
        "outputs": surface.outputs(cli, keys),
        "rpcs": surface.rpcs(server.channels[-1]),
        "metrics": surface.metrics(server),
        "routes": surface.routes(server),
        "installed": surface.installed(Path(os.environ["SIGMILL_PREFIX"])),
    }.items():
        (RELEASE / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(set(lines))))
    server.stop()
    lines = (stored / "audit.jsonl").read_text().splitlines(keepends=True)
    (stored / "unsealed.jsonl").write_text("".join(lines[:2]))
    for name in ("audit.jsonl", "audit.chain", "unsealed.jsonl"):
        shutil.copy(stored / name, RELEASE / "stored")
    (RELEASE / "statuses.json").write_text(json.dumps(statuses(), indent=2) + "\n")
