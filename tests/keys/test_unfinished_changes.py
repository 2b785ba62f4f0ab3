"""A change that fails or is killed happens whole, or is reported, and the next one finishes it."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from harness import BIN, ROOT, run


def injected(fault, *command):
    traced = ["strace", "-e", f"inject={fault}", BIN / "sigmill", "key", *command]
    return subprocess.run(list(map(str, traced)), capture_output=True, text=True, check=False)


def states(cli, folder):
    return [row["state"] for row in cli.records("key", "list", "--json", "--keys", folder)]


@pytest.mark.parametrize("call", ["/^link", "fsync"])
@pytest.mark.parametrize("change", ["rotate", "rotate --stage", "disable"])
def test_the_report_is_how_the_key_stands(cli, tmp_path, change, call):
    cli.run("key", "create", "k", "--keys", tmp_path / "0")
    for number in itertools.count(1):
        folder = shutil.copytree(tmp_path / "0", tmp_path / str(number))
        done = injected(f"{call}:error=EIO:when={number}", *change.split(), "k", "--keys", folder)
        if "(INJECTED)" not in done.stderr:
            break
        changed = states(cli, folder) != ["current"]
        told = done.returncode == 0 or (call == "fsync" and " is now " in done.stderr)
        assert told == changed, number
    assert number > 1


@pytest.mark.parametrize("passphrase", [{}, {"SIGMILL_PASSPHRASE": "old"}])
def test_the_next_change_finishes_a_destroy(cli, tmp_path, passphrase):
    key, file = ["a", "--keys", tmp_path], tmp_path / "a.v1.pem"
    for change in (["create"], ["rotate"], ["disable", "--key-version", 1]):
        cli.run("key", *change, *key, env=passphrase)
    kill = ["strace", "-o", os.devnull, "-P", file, "-e", "inject=/^unlink:signal=KILL"]
    run(*kill, BIN / "sigmill", "key", "destroy", *key, "--key-version", 1, status=-9)
    assert (file.exists(), (tmp_path / "a.v1.destroyed").exists()) == (True, True)

    cli.run("key", "rekey", *key[1:], "--new-passphrase-command", "echo new", env=passphrase)
    assert not file.exists()
    cli.run("key", "create", "b", *key[1:], env={"SIGMILL_PASSPHRASE": "new"})


@pytest.mark.parametrize("flags", ["", "--stage"])
def test_the_packaged_timer_stages_and_activates_later(cli, tmp_path, flags):
    unit = (ROOT / "deploy/systemd/sigmill-rotate@.service").read_text().replace("%i", "k")
    variables = dict(
        v.split("=") for v in shlex.split(re.search("^Environment=(.*)", unit, re.M)[1])
    )
    variables |= {"SIGMILL_KEYS": tmp_path, "FLAGS": flags, "PATH": BIN}

    def tick():
        for command in re.findall("^ExecStart=(.*)", unit, re.M):
            run("/bin/sh", "-c", command, env=variables)
        return states(cli, tmp_path)

    cli.run("key", "create", "k", "--keys", tmp_path)
    assert tick() == ["current"]
    (tmp_path / "k.v1.created").write_text("2020-01-01T00:00:00Z\n")
    assert tick() == tick() == ["current", "staged"]
    yesterday = datetime.now(UTC) - timedelta(days=1)
    (tmp_path / "k.v2.created").write_text(yesterday.isoformat())
    assert tick() == tick() == ["enabled", "current"]
