"""The first promise: each name that a release has shown to programs is still there."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import surface
from harness import BIN, ROOT, TOOLS
from harness.pki import Pki
from scenario import call_everything, statuses

# Where today's exit status differs from a release's on purpose: that status, and the entry of
# CHANGELOG.md that has the upgrade step.
CHANGED = {
    "an unsealed end": (1, "`audit verify` passes only a log that is sealed and has lost nothing"),
    "an expired token": (1, "A token's times count"),
    "an added member": (1, "A JSON line has no members that its signature leaves out"),
    "another context": (1, "A flag and a line must agree"),
    "no items": (1, "Verifying nothing fails"),
    "misspelt rules": (2, "Rules for an absent key are a fault"),
    "a plain key": (2, "A new key among encrypted ones is encrypted"),
}


def lost(release, kind, today):
    released = (release / f"{kind}.txt").read_text().splitlines()
    assert released
    return sorted(set(released) - set(today))


def test_flags_and_outputs(cli, keys, release):
    assert lost(release, "flags", surface.flags(BIN / "sigmill")) == []
    assert lost(release, "outputs", surface.outputs(cli, keys)) == []


def test_exit_statuses(release, stored):
    if not (release / "statuses.json").exists():
        pytest.skip("this release has none on record")
    expected = json.loads((release / "statuses.json").read_text())
    if not BIN.is_relative_to(ROOT / "build/released"):
        for name, (status, entry) in CHANGED.items():
            assert f"\n### {entry}\n" in (ROOT / "CHANGELOG.md").read_text()
            expected[name] = status
    assert statuses() == expected


def test_rpcs_metrics_and_routes(api, release, stored, stored_server):
    pki = Pki(stored)
    server = stored_server()
    call_everything(api, server, pki)
    server.reload()
    assert lost(release, "rpcs", surface.rpcs(server.channels[-1])) == []
    assert lost(release, "metrics", surface.metrics(server)) == []
    assert lost(release, "routes", surface.routes(server)) == []


def test_headers_targets_and_symbols(release):
    assert lost(release, "installed", surface.installed(Path(os.environ["SIGMILL_PREFIX"]))) == []


def breaking_changes(protos, release):
    rules = '{"version": "v2", "breaking": {"use": ["FILE"]}}'
    command = ["breaking", "--config", rules, "--against", release / "protos.binpb"]
    done = subprocess.run(
        [TOOLS / "buf/bin/buf", *command], cwd=protos, capture_output=True, text=True, check=False
    )
    assert done.returncode == (100 if done.stdout else 0), done.stderr
    return done.stdout


def test_the_protos(release):
    assert breaking_changes(ROOT / "proto", release) == ""


@pytest.mark.parametrize(("old", "new"), [("mu = 4", "mu = 9"), ("bytes raw", "bytes plain")])
def test_a_change_to_a_field_would_be_found(release, tmp_path, old, new):
    protos = shutil.copytree(ROOT / "proto", tmp_path / "proto")
    signer = protos / "sigmill/v1/signer.proto"
    signer.write_text(signer.read_text().replace(old, new))
    assert "signer.proto" in breaking_changes(protos, release)
