"""No record is lost when the log is rotated, or else the loss is on record."""

import grp
import gzip
import json
import os
import pwd
import shutil
import subprocess
import time

import pytest
from harness import ROOT, eventually, read_records, run
from harness.load import Load

CONFIG = '[audit]\nfile = "audit"\nkey = "k87"\n'
LOGROTATE = shutil.which("logrotate", path=f"{os.defpath}:/usr/sbin")


def sign(server, key="k44"):
    server.stub.Sign(server.api.SignRequest(key=key, item={"message": b""}))


def packaged(log):
    owner = f"{pwd.getpwuid(os.geteuid()).pw_name} {grp.getgrgid(os.getegid()).gr_name}"
    text = (ROOT / "deploy/logrotate.conf").read_text()
    return text.replace("/var/log/sigmill/audit.jsonl", str(log)).replace("sigmill sigmill", owner)


def rotate(folder, rules):
    (folder / "rules").write_text(rules)
    run(LOGROTATE, "--force", "--state", folder / "state", folder / "rules")


def unpacked(folder):
    for file in folder.glob("audit*.gz"):
        file.with_suffix("").write_bytes(gzip.decompress(file.read_bytes()))
        file.unlink()
    return sorted(folder.glob("audit*"))


def calls_in(files):
    """By their numbers, with those that only a copy has."""

    def within(text):
        for record in map(json.loads, text.splitlines()):
            yield from within(record.get("copy", ""))
            if record.get("outcome") == "OK":
                yield record["seq"], record["count"]

    return dict(pair for file in files for pair in within(file.read_text()))


def test_no_line_goes_to_a_file_that_was_moved(serve, verify, tmp_path):
    log, server = tmp_path / "audit", serve(config=CONFIG)
    sign(server)
    moved = log.rename(tmp_path / "audit.1")
    sign(server, "k65")
    server.stop()
    assert [line["key"] for line in read_records(moved) if "method" in line] == ["k44"]
    verify(log, moved, "--strict")


@pytest.mark.parametrize("rules", ["packaged", "compressed at once"])
def test_logrotate_under_load(api, serve, verify, tmp_path, rules):
    log, server = tmp_path / "audit", serve(config=CONFIG)
    times = 3 if rules == "packaged" else 20
    with Load(api, server.connect, "k44") as load:
        for _ in range(times):
            eventually(lambda: log.stat().st_size)
            if rules == "packaged":
                rotate(tmp_path, packaged(log))
                time.sleep(1)  # its names go by the second
            else:
                rotate(tmp_path, f"{log} {{\nrotate 99\ncompress\ncreate\n}}\n")
        assert load.failures == []
    server.stop()
    files = unpacked(tmp_path)
    assert len(files) == times + 1
    assert verify(*files, "--strict").startswith("verified, and whole")
    assert sum(calls_in(files).values()) >= len(load.samples) > 0


def test_a_write_that_the_compressor_misses_is_in_the_next_file(serve, spawn, verify, tmp_path):
    log, server = tmp_path / "audit", serve(config=CONFIG)
    eventually(log.read_text)
    held = ["-e", "trace=write", "-e", "inject=write:delay_enter=1500ms", "-P", log]
    tracer = spawn("strace", "-f", *held, "-p", server.process.pid, stderr=subprocess.PIPE)
    if b"attached" not in tracer.stderr.readline():
        pytest.skip("only root may trace the server")
    call = server.stub.Sign.future(server.api.SignRequest(key="k44", item={"message": b""}))
    while not tracer.stderr.readline(60).count(b"write("):
        pass
    (tmp_path / "audit.1").write_bytes(log.read_bytes())
    log.unlink()
    assert call.result().signature
    tracer.terminate()
    tracer.wait()
    server.stop()
    assert calls_in([tmp_path / "audit.1"]) == {}
    assert list(calls_in([log]).values()) == [1]
    verify(log, tmp_path / "audit.1", "--strict")


def test_copytruncate(serve, verify, tmp_path):
    log, server = tmp_path / "audit", serve(config=CONFIG)
    eventually(log.read_text)
    rotate(tmp_path, f"{log} {{\nrotate 9\ncopytruncate\n}}\n")
    sign(server)
    eventually(lambda: '"seal"' in log.read_text().splitlines()[-1])
    verify(log, tmp_path / "audit.1")
    assert "lost: the log was truncated" in verify(log, status=1)

    shutil.copy(log, tmp_path / "audit.2")
    sign(server)  # between the copy and the truncation
    os.truncate(log, 0)
    eventually(lambda: '"truncated":true' in log.read_text())
    server.stop()
    told = verify(*tmp_path.glob("audit*"), status=1)
    assert ("lost: the log was truncated" in told, "FAILED" in told) == (True, False)
