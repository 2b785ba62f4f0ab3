"""Kills a command before each of the calls by which it changes the disk."""

import itertools
import os
import shutil
import subprocess

from harness import BIN

CALLS = ["/^link", "/^rename", "/^unlink", "/^mkdir"]


def killed_at_each_step(origin, *arguments, env=None):
    """Yields a fresh copy of the folder, in which `sigmill` was run and killed."""
    for call in CALLS:
        for number in itertools.count(1):
            folder = origin.with_name("killed")
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(origin, folder)
            inject = ["-o", os.devnull, "-e", f"inject={call}:signal=KILL:when={number}"]
            command = [shutil.which("strace"), *inject, BIN / "sigmill", *arguments]
            # LeakSanitizer cannot work under strace.
            environment = {"ASAN_OPTIONS": "detect_leaks=0"} | (env or {})
            done = subprocess.run(
                list(map(str, command)),
                cwd=folder,
                env=environment,
                capture_output=True,
                check=False,
            )
            if done.returncode != -9:
                assert done.returncode == 0, done.stderr
                break
            yield folder
