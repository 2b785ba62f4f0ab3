"""A release's own programs against today's, for `./dev check --long released`."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BIN, ROOT
from harness.pki import Pki, tokens


@pytest.fixture
def built(release):
    return ROOT / "build" / "released" / release.name


@pytest.mark.parametrize("released", ["client", "server"])
def test_the_cli_and_the_server(cli, built, keys, serve, pki, tmp_path, released):
    programs = {"client": BIN / "sigmill", "server": BIN / "sigmill"}
    programs[released] = built / "prefix/bin/sigmill"
    grants = "".join(f'{name} = ["*"]\n' for name in ("sign", "sign_mu", "verify", "public_key"))
    quota = "signatures_per_second = 5000\nburst = 100"
    config = f"{Pki.CONFIG}[caller.a]\n{tokens('a')}\n{grants}{quota}"
    server = serve(config=config, program=programs["server"])
    there = ["--server", server.address, "--tls-ca", pki.ca_file]
    run = {"program": programs["client"], "env": {"SIGMILL_TOKEN": "a"}}

    lines, large, out = (tmp_path / name for name in ("lines", "large", "out"))
    lines.write_text("".join(f"{n}\n" for n in range(600)))
    large.write_bytes(bytes(2**21))
    for form in (["--lines", lines], ["--lines", lines, "--jws"], [large], [large, "--prehash"]):
        sign = ["sign", "--key", "two", *form, "--deterministic", "--out"]
        cli.run(*sign, out, *there, **run)
        assert out.read_bytes() == cli.run(*sign, "-", "--keys", keys).stdout
        assert "0 signed" in cli.run(*sign, out, "--resume", *there, **run).stderr
        cli.run("verify", "--key", "two", *form, "--signatures", out, *there, **run)
        cli.run("verify", "--key", "k65", *form, "--signatures", out, *there, status=1, **run)
    public = cli.run("key", "public", "two", *there, **run).stdout
    assert public == cli.run("key", "public", "two", "--keys", keys).stdout
    assert "no key named" in cli.refuses("sign", "--key", "absent", large, *there, **run)
    for calls in ("single", "batch", "stream"):
        load = [
            "--calls",
            calls,
            "--batch",
            1 if calls == "single" else 10,
            "--rate",
            200,
            "--seconds",
            0.2,
        ]
        assert cli.records("bench", "--key", "k44", "--json", *load, *there, **run)[0]["signatures"]


def test_the_examples_binaries_load_todays_libraries(built, server):
    libraries = Path(os.environ["SIGMILL_PREFIX"]) / "lib"
    run = {"env": {"LD_LIBRARY_PATH": libraries}, "text": True}
    for program, *arguments in (["sign_here"], ["sign_on_server", server.address, "k44"]):
        binary = built / "examples" / program
        assert str(libraries) in subprocess.check_output(["/usr/bin/ldd", binary], **run)
        assert subprocess.check_output([binary, *arguments], **run) == "1000 of 1000 are valid\n"


@pytest.mark.parametrize("version", [1, 2])
def test_a_release_does_not_sign_with_a_retired_version(cli, built, own_keys, version):
    key, old = ["two", "--keys", own_keys], {"program": built / "prefix/bin/sigmill"}
    cli.run("key", "retire", *key, "--key-version", version)
    sign = ["sign", "--lines", "-", "--key", *key]
    for step in ("enable", "disable", "enable"):
        cli.run("key", step, *key, "--key-version", version)
        cli.refuses(*sign, "--key-version", version, stdin=b"m", **old)
        cli.run(*sign, stdin=b"m", status=0 if version == 1 else 2, **old)
    cli.run("key", "rotate", *key, **old)
    assert cli.records(*sign, stdin=b"m", **old)[0]["key_version"] == 3
    cli.refuses(*sign, "--key-version", version, stdin=b"m", **old)
