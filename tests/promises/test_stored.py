"""The second promise: what a release has stored opens whole."""

import pytest
from harness import read_records
from harness.pki import Pki
from scenario import (
    AUDIT,
    CUSTODY,
    KEYS,
    MANIFEST,
    PLAIN,
    PRINTED,
    RESUMED,
    SIGNED,
    call_everything,
)


def has_all_of(new, old, but=()):
    """Later releases may add members."""
    return all(name in new and (name in but or new[name] == old[name]) for name in old)


def test_the_keys_and_their_states(cli, stored):
    listed = cli.records(*PRINTED["list.jsonl"])
    for new, old in zip(listed, read_records(stored / "list.jsonl"), strict=True):
        assert has_all_of(new, old), (new, old)
    for name, command in PRINTED.items():
        if name != "list.jsonl":
            assert cli.run(*command).stdout == (stored / name).read_bytes()


def test_the_key_directory_can_still_be_changed(cli, stored):
    before = {path: path.read_bytes() for path in stored.glob("keys/*.pem")}
    assert "version 3 signs" in cli.run("key", "rotate", "plain", "--activate", *KEYS).stderr
    assert "version 2 signs" in cli.run("key", "rotate", "sealed", *KEYS).stderr
    assert "version 1 signs" in cli.run("key", "enable", "retired", *KEYS).stderr
    assert all(path.read_bytes() == contents for path, contents in before.items())


@pytest.mark.parametrize("name", SIGNED)
def test_signatures_verify_and_are_made_alike(cli, stored, name):
    form = [*SIGNED[name], "--signatures", name]
    for key in (PLAIN, ["--public-key", "public.pem"]):
        assert all(record["valid"] for record in cli.records("verify", *key, *form))
    cli.run("verify", "--key", "sealed", *KEYS, *form, status=1)
    cli.run("sign", *PLAIN, *SIGNED[name], "--deterministic", "--out", "again")
    assert (stored / "again").read_bytes() == (stored / name).read_bytes()


@pytest.mark.parametrize("form", ["pem", "der", "raw", "jwk"])
def test_exported_keys_are_read(cli, stored, form):
    cli.run("verify", "--public-key", f"public.{form}", "note.txt")
    key = ["--key-file", f"private.{form}", "--alg", "ML-DSA-44"]
    again = cli.run("sign", *key, "--deterministic", "note.txt", "--out", "-").stdout
    assert again == (stored / "note.txt.sig").read_bytes()


def test_a_half_finished_run_goes_on(cli, stored):
    first, half = (stored / ".resumed.out.sigmill-draft").read_text().splitlines()
    assert not half.endswith("}")
    assert "2 signed, 1 kept, 0 failed" in cli.run(*RESUMED, "--resume").stderr
    assert (stored / "resumed.out").read_text().startswith(first)
    cli.run("verify", *PLAIN, "--lines", "lines.txt", "--signatures", "resumed.out")


def test_the_configuration_means_the_same_and_the_audit_log_goes_on(
    api, cli, stored, stored_server
):
    pki, log = Pki(stored), stored / "audit.jsonl"
    cli.run("serve", "--config", "gpu.toml", "--check")
    text, old = log.read_text(), read_records(log)
    server = stored_server()
    call_everything(api, server, pki)
    assert server.metric("queue_limit_items") == 4096
    assert server.get("/.well-known/jwks.json").count('"kid"') == 2

    assert log.read_text().startswith(text)
    new, before = (
        [record for record in part if "method" in record]
        for part in (read_records(log)[len(old) :], old)
    )
    varying = ("time", "peer", "error", "item_error", "seq", "chain")
    for pair in zip(new, before, strict=True):
        assert has_all_of(*pair, but=varying), pair
    if (stored / "seal.pem").exists():
        server.stop()
        cli.run(*AUDIT, log, "--strict")


def test_gone_versions_and_half_a_rekey(cli, stored):
    if not (stored / "custody").exists():
        pytest.skip("this release had neither")
    listed = cli.records("key", "list", "--json", *CUSTODY)
    for new, old in zip(listed, read_records(stored / "custody.jsonl"), strict=True):
        assert has_all_of(new, old), (new, old)
    assert "version 4 signs" in cli.run("key", "rotate", "k", *CUSTODY, "--request-id", 2).stderr
    assert "version 5 signs" in cli.run("key", "rotate", "k", *CUSTODY).stderr
    assert not (stored / "custody/.sigmill-rekey").exists()


def test_a_manifest(cli, stored):
    if not (stored / "SHA512SUMS").exists():
        pytest.skip("this release had none")
    cli.run("verify", *PLAIN, *MANIFEST)
    (stored / "tree/a").write_text("changed")
    assert "1 changed" in cli.run("verify", *PLAIN, *MANIFEST, status=1).stderr
