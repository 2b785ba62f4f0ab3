"""Input that is empty, or that changes while it is read, never gives exit status 0."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import BIN, eventually, stopped


@pytest.mark.parametrize("form", [["--lines"], ["--jsonl"], ["--by-id", "--jsonl"]])
def test_verifying_nothing_fails(cli, where, tmp_path, form):
    (empty := tmp_path / "empty").touch()
    said = cli.run("verify", "--key", "k44", *where, *form, empty, "--signatures", empty, status=1)
    assert "no items" in said.stderr


def test_lines_that_end_in_cr_are_not_one_message(cli, keys):
    sign = ["sign", "--key", "k44", "--keys", keys, "--lines", "-"]
    assert "CRs but no LF" in cli.refuses(*sign, stdin=b"a\rb\r")
    assert len(cli.records(*sign, stdin=b"a\rb\nc\n")) == 2


def position_in(process, file):
    with suppress(OSError):
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            if link.readlink() == file:
                return int((link.parents[1] / "fdinfo" / link.name).read_text().split()[1])
    return 0


def overwrite(file):
    """Neither its size nor its time of modification tells."""
    before = file.stat()
    with file.open("r+b") as opened:
        opened.write(b"new")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [lambda file: os.truncate(file, 10), overwrite])
@pytest.mark.parametrize("form", [[], ["--prehash"], ["--manifest", "sums"]])
def test_a_file_that_changes_is_not_signed(keys, spawn, tmp_path, form, change):
    (tmp_path / "tree").mkdir()
    (file := tmp_path / "tree" / "large").touch()
    os.truncate(file, 2 << 30)
    command = [BIN / "sigmill", "sign", "--key", "k44", "--keys", keys, "tree", *form]
    process = spawn(*command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    eventually(lambda: position_in(process, file) > 4 << 20)
    with stopped(process):
        change(file)
    assert "large has changed while it was read" in process.communicate()[1]
    assert (process.returncode, list(tmp_path.rglob("*.sig"))) == (2, [])
