"""The audit log's chain and seals, and `sigmill audit verify`."""

import base64
import hashlib
import json
import re
import subprocess
from datetime import UTC, datetime

import pytest
from grpc import RpcError
from harness import BIN, PORTS, ROOT, Server, eventually, full_disk, read_records, replace, run
from harness.pki import bearer, tokens

CONFIG = '[audit]\nfile = "audit"\nkey = "k87"\n'


def sign(server, times=1, **options):
    for _ in range(times):
        server.stub.Sign(server.api.SignRequest(key="k44", item={"message": b""}), **options)


@pytest.fixture(scope="module")
def lines(api, keys, tmp_path_factory):
    """A whole run: its start, some calls, and its stop."""
    folder = tmp_path_factory.mktemp("log")
    (folder / "toml").write_text(CONFIG)
    flags = [*PORTS, "--keys", keys, "--config", folder / "toml"]
    server = Server(api, folder / "log", [BIN / "sigmill", "serve", *flags], {})
    sign(server, 10)
    server.stop()
    return (folder / "audit").read_text().splitlines(keepends=True)


def chained(lines):
    """As docs/audit.md has it, and as anyone could."""
    previous, made = "0" * 64, []
    for seq, line in enumerate(lines, start=1):
        start = line[: line.rindex(',"seq":')] + f',"seq":{seq},"chain":"'
        previous = hashlib.sha256((previous + start).encode()).hexdigest()
        made.append(f'{start}{previous}"}}\n')
    return made


def test_the_format_is_as_documented(lines, pyca, verify, tmp_path):
    assert chained(lines) == lines
    covered = json.loads(lines[-2])["chain"] + lines[-1].split(',"signature":')[0]
    signature = base64.b64decode(json.loads(lines[-1])["signature"])
    pyca("k87").public_key().verify(signature, covered.encode(), b"sigmill audit seal")
    (tmp_path / "log").write_text("\ufeff" + "".join(lines) + "\n", newline="\r\n")
    assert verify(tmp_path / "log", "--strict").startswith(
        f"verified, and whole: {len(lines)} lines"
    )


def changed(line):
    return line.replace('"time":"2', '"time":"3')


TAMPERING = {
    "line 5 was changed": lambda a: [*a[:4], changed(a[4]), *a[5:]],
    "line 4 was changed": lambda a: [*a[:3], a[3].replace('"seq":4', '"seq":40'), *a[4:]],
    "line 3 was changed": lambda a: [*a[:2], a[2][:50] + "\n", *a[3:]],
    "line 1 was changed": lambda a: [changed(a[0]), *a[1:]],
    "removed before log, line 5": lambda a: a[:4] + a[5:],
    "line 6 was added": lambda a: [*a[:5], a[2], *a[5:]],
    "line 7 was added": lambda a: [*a[:6], '{"outcome":"OK"}\n', *a[6:]],
    "line 8 was added": lambda a: [*a[:7], changed(a[7]), *a[7:]],
    "was changed or added": lambda a: [*a, '{"outcome":"OK"}'],
    " was changed or added": lambda a: [*a, a[1].replace("\n", " \n")],
    "line 3 is out of order": lambda a: [*a[:2], a[3], a[2], *a[4:]],
    "line 2 is out of order": lambda a: [a[0], a[8], *a[1:8], *a[9:]],
    "does not hold: something was changed": lambda a: chained([a[0], changed(a[1]), *a[2:]]),
    "does not hold": lambda a: chained([*a[:-1], a[-1].replace(',"seq"', ',"a":1,"seq"')]),
    "under 0 good seals": lambda a: [],
    "unsealed after the server had stopped: 1 line": lambda a: chained([*a, a[1]]),
    "starts a new chain": lambda a: a + a,
    "unchained": lambda a: ['{"outcome":"OK"}\n', *a],
}


@pytest.mark.parametrize("words", TAMPERING)
def test_tampering_is_named(lines, verify, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log").write_text("".join(TAMPERING[words](lines)))
    told = verify("log", status=1)
    assert words in told
    assert told.splitlines()[-1].startswith("NOT VERIFIED")


def now(line):
    return re.sub('"time":"[^"]*"', f'"time":"{datetime.now(UTC).isoformat()}"', line)


def test_only_a_live_logs_fresh_end_needs_no_seal(lines, verify, tmp_path):
    log, fresh = tmp_path / "log", now(lines[1])
    log.write_text("".join(chained([lines[0], fresh])))
    assert "not checked: unsealed at the end" in verify(log, status=1)
    assert "gap: unsealed so far: 1 line" in verify(log, "--live")
    log.write_text(log.read_text() + fresh[:50])
    assert "gap: a write was cut short" in verify(log, "--live")
    for time in ('"time":"1', '"time":"3'):
        log.write_text("".join(chained([lines[0], fresh.replace('"time":"2', time)])))
        assert "not of the last 30 seconds" in verify(log, "--live", status=1)
    log.write_text("".join(chained([*lines, fresh])))
    assert "after the server had stopped" in verify(log, "--live", status=1)


def test_a_start_without_the_chain_file_is_on_record(serve, verify, tmp_path):
    log = tmp_path / "audit"
    serve(config=CONFIG).stop()
    first_run, server = log.read_text(), serve(config=CONFIG)
    sign(server)
    server.stop()
    verify(log, "--strict")
    log.write_text(first_run)
    (tmp_path / ".audit.chain").unlink()
    serve(config=CONFIG).stop()
    assert "lost: the server found no chain file" in verify(log, status=1)


def test_lost_records_fail_a_log_that_is_sealed_throughout(serve, verify, tmp_path):
    log, server = tmp_path / "audit", serve(config=CONFIG)
    eventually(log.read_text)
    with full_disk(server, log), pytest.raises(RpcError):
        sign(server)
    eventually(server.ready)
    server.stop()
    assert "records lost: 1" in verify(log, status=1)


def test_an_end_that_is_cut_off_and_another_key(cli, lines, verify, keys, tmp_path):
    (log := tmp_path / "log").write_text(lines[0])
    assert "no stop is on record" in verify(log)
    verify(log, "--strict", status=1)
    (tmp_path / "other").write_bytes(cli.run("key", "public", "k44", "--keys", keys).stdout)
    told = cli.run("audit", "verify", log, "--public-key", tmp_path / "other", status=1).stdout
    assert b"none of the given keys; it names version 1 of key 'k87'" in told


def test_a_released_log_is_unchained_and_is_written_on(serve, verify, tmp_path):
    old = ROOT / "tests/promises/released/e720eec/stored/audit.jsonl"
    assert "unchained" in verify(old, status=1)
    (tmp_path / "audit").write_bytes(old.read_bytes())
    serve(config=CONFIG).stop()
    told = verify(tmp_path / "audit", status=1)
    assert "not checked: 19 lines" in told
    assert "2 lines are under 2 good seals" in told


def test_rotation_a_kill_and_a_full_disk(serve, verify, tmp_path):
    log, server = tmp_path / "audit", serve(config=CONFIG)
    sign(server, 3)
    log.rename(tmp_path / "audit.3")
    eventually(log.exists)
    sign(server, 3)
    eventually(lambda: "seal" in log.read_text().splitlines()[-1])
    sign(server, 2)
    server.kill()
    log.rename(tmp_path / "audit.2")

    server = serve(config=CONFIG)
    sign(server)
    server.kill()
    with log.open("a") as file:
        file.write('{"time":"2026-')

    server = serve(config=CONFIG)
    sign(server)
    with full_disk(server, log), pytest.raises(RpcError):
        sign(server)
    eventually(server.ready)
    (tmp_path / "audit.1").write_bytes(b"")
    sign(server)
    server.stop()

    files = sorted(tmp_path.glob("audit*"))
    told = verify(*files, status=1)
    assert told.count("the server was killed") == 2
    assert "a write was cut short" in told
    assert "records lost: 1" in told
    assert "the earlier ones were not given" in verify(log, status=1)
    assert "no stop is on record" in verify(tmp_path / "audit.3", status=1)
    assert "gap: a file was left out" in verify(tmp_path / "audit.3", log, status=1)


def test_standard_output_across_a_restart(serve, verify, tmp_path):
    for _ in range(2):
        serve(config='[audit]\nfile = "-"\nkey = "k87"\nchain_file = "link"').stop()
    verify(*tmp_path.glob("server-*.out"), "--strict")


def test_a_key_that_cannot_seal_and_a_log_that_is_taken(cli, serve, own_keys, tmp_path):
    server = serve("--keys", own_keys, config=CONFIG)
    again = [
        BIN / "sigmill",
        "serve",
        *PORTS,
        "--keys",
        own_keys,
        "--config",
        tmp_path / "sigmill.toml",
    ]
    assert "another server" in run(*again, status=2).stderr
    cli.run("key", "disable", "k87", "--keys", own_keys)
    eventually(lambda: server.metric("audit_key_up") == 0)
    assert (
        "audit.key: version 1 of key 'k87' is disabled" in run(*again, "--check", status=2).stderr
    )


def test_reloads_and_credentials_are_on_record(cli, serve, own_keys, tmp_path):
    config = f'[audit]\nfile = "audit"\n[caller.a]\n{tokens("first")}\nsign = ["k44"]\n'
    server = serve("--keys", own_keys, config=config)
    sign(server, **bearer("first"))
    later = config.replace(tokens("first"), tokens("second", ", expires = 2100-01-01"))
    replace(tmp_path / "sigmill.toml", later + '[key.k65]\ncontext = "c"\n')
    server.reload()
    cli.run("key", "rotate", "k44", "--keys", own_keys)
    server.reload()
    sign(server, **bearer("second"))

    first, second = (
        f"token:{re.search('[0-9a-f]{64}', tokens(t))[0][:8]}" for t in ("first", "second")
    )
    before, caller, rules, old, new, after = read_records(tmp_path / "audit")
    assert (before["credential"], after["credential"]) == (first, second)
    assert (caller["event"], caller["name"]) == ("caller", "a")
    assert caller["was"] == {"credentials": {first: None}, "sign": ["k44"]}
    assert caller["now"]["credentials"] == {second: "2100-01-01T00:00:00Z"}
    assert (rules["key"], rules["was"], rules["now"]["context"]) == ("k65", None, "c")
    assert (old["key_version"], old["was"]["state"], old["now"]["state"]) == (
        1,
        "current",
        "enabled",
    )
    (listed,) = cli.records("key", "list", "k44", "--json", "--keys", own_keys)[1:]
    assert (new["was"], new["now"]["kid"]) == (None, listed["kid"])


def test_a_copy_is_named(lines, verify, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("".join(lines))
    assert verify(tmp_path / "a", tmp_path / "b", status=2) == ""


@pytest.mark.parametrize("program", ["gzip", "xz", "zstd", "bzip2"])
def test_a_compressed_file_is_read_and_one_that_is_cut_is_refused(lines, verify, tmp_path, program):
    (tmp_path / "new").write_text("".join(lines[5:]))
    old = tmp_path / "old"
    old.write_bytes(subprocess.check_output([program], input="".join(lines[:5]).encode()))
    assert verify(tmp_path / "new", old, "--strict").startswith("verified, and whole")
    old.write_bytes(old.read_bytes()[:-200])
    assert "verified" not in verify(tmp_path / "new", old, status=2)


def test_an_excerpt_is_a_gap_and_is_still_checked(lines, verify, tmp_path):
    head, tail = tmp_path / "head", tmp_path / "tail"
    tail.write_text("".join(lines[3:]))
    assert verify(tail).startswith("gap: ")
    verify(tail, "--strict", status=1)
    head.write_text(lines[0])
    assert "FAILED" not in (told := verify(head, tail, status=1))
    assert "it is record 4, where record 2 is due" in told
    for number in (0, 1):
        head.write_text("".join(lines[:3]))
        tail.write_text(
            "".join([*lines[3 : 3 + number], changed(lines[3 + number]), *lines[4 + number :]])
        )
        assert "FAILED" in verify(head, tail, status=1)


def test_a_new_chain_in_a_rotated_log_is_not_a_replica(serve, verify, tmp_path):
    serve(config=CONFIG).stop()
    (tmp_path / "audit").rename(tmp_path / "audit.1")
    (tmp_path / ".audit.chain").unlink()
    serve(config=CONFIG).stop()
    assert "starts a new chain" in verify(*tmp_path.glob("audit*"), status=1)
