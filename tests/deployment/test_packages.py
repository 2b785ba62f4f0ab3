"""The packages of build/dist, and FetchContent, each outside the checkout."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, Server

DIST = ROOT / "build" / "dist"


def run(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_examples(work, server, *settings):
    shutil.copytree(ROOT / "examples" / "cpp", work / "examples")
    run("cmake", "-G", "Ninja", "-S", work / "examples", "-B", work / "build", *settings)
    run("cmake", "--build", work / "build", "--parallel", str(os.cpu_count()))
    assert run(work / "build" / "sign_here") == "1000 of 1000 are valid\n"
    assert (
        run(work / "build" / "sign_on_server", server.address, "k44") == "1000 of 1000 are valid\n"
    )


def unpack(kind, folder):
    """Returns the prefix."""
    (package,) = DIST.glob(f"*.{kind}")
    if kind == "deb":
        run("dpkg-deb", "--extract", package, folder)
        return folder / "usr"
    folder.mkdir()
    run("tar", "-xf", package, "--strip-components=1", "-C", folder)
    return folder


@pytest.mark.parametrize("kind", ["deb", "tar.gz"])
def test_a_package_signs_and_verifies(api, keys, tmp_path, kind):
    prefix = unpack(kind, tmp_path / "root")
    sigmill = prefix / "bin" / "sigmill"
    (tmp_path / "in").write_text("".join(f"{n}\n" for n in range(1000)))
    flags = ["--keys", keys, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    sample = (prefix / "share/sigmill/sigmill.toml").read_text()
    (tmp_path / "sigmill.toml").write_text(sample.replace("/var/log/sigmill/", ""))
    command = [sigmill, "serve", "--config", tmp_path / "sigmill.toml", *flags]
    server = Server(api, tmp_path / "log", command, {})
    try:
        batch = ["--key", "k65", "--lines", "in"]
        run(sigmill, "sign", *batch, "--server", server.address, "--out", "out", cwd=tmp_path)
        assert (
            run(
                sigmill, "verify", *batch, "--keys", keys, "--signatures", "out", cwd=tmp_path
            ).count("true")
            == 1000
        )
        assert '"key":"k65"' in (tmp_path / "audit.jsonl").read_text()
        assert "Chart.js" in server.get("/static/chart.js")
        run_examples(tmp_path, server, f"-DCMAKE_PREFIX_PATH={prefix}")
    finally:
        server.stop()

    headers = sorted(
        str(p.relative_to(prefix / "include/sigmill")) for p in (prefix / "include").rglob("*.*")
    )
    assert headers == ["client.h", "local.h", "sigmill.h", "v1/keys.proto", "v1/signer.proto"]
    for library in (prefix / f"lib/libsigmill-{name}.so" for name in ("client", "local")):
        for symbol in run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines():
            assert re.search(r"sigmill::(local|remote)::", symbol)
        assert str(ROOT) not in run("readelf", "--dynamic", library)


@pytest.mark.parametrize("kind", ["deb", "tar.gz"])
def test_a_package_carries_the_c_library_and_its_modules(server, tmp_path, kind):
    prefix = unpack(kind, tmp_path / "root")
    found = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "SIGMILL_SERVER": server.address}
    flags = run("pkg-config", "--cflags", "--libs", "sigmill", env=found).split()
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror"]
    run("cc", *strict, ROOT / "examples/c/sign.c", *flags, "-o", tmp_path / "sign")
    said = run(tmp_path / "sign", "k44", env=found | {"LD_LIBRARY_PATH": prefix / "lib"})
    assert said == "2420 bytes from version 1 are valid\n"

    provider = ["-provider-path", prefix / "lib/ossl-modules", "-provider", "sigmill"]
    assert "Pkey" in run("openssl", "storeutl", *provider, "-noout", "sigmill:k44", env=found)
    assert "not found" not in run("ldd", prefix / "lib/libsigmill-pkcs11.so")
    place = "/usr" if kind == "deb" else "/usr/local"
    registered = (prefix / "share/p11-kit/modules/sigmill.module").read_text()
    assert f"module: {place}/lib/libsigmill-pkcs11.so\n" in registered


def test_the_rest_of_the_deb(cli, tmp_path):
    prefix = unpack("deb", tmp_path)
    (package,) = DIST.glob("*.deb")
    assert "libgrpc++" in run("dpkg-deb", "--field", package, "Depends")
    files = run("dpkg-deb", "--info", package, "conffiles").split()
    assert [(tmp_path / file[1:]).is_file() for file in files] == [True, True]

    unit = prefix / "lib/systemd/system/sigmill.service"
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    unit.write_text(unit.read_text().replace("=sigmill serve", f"={prefix}/bin/sigmill serve"))
    run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    rotation = unit.with_name("sigmill-rotate@.service")
    text = rotation.read_text().replace("=sigmill key", f"={prefix}/bin/sigmill key")
    rotation.write_text(text)
    instances = [unit.with_name(f"sigmill-rotate@release.{kind}") for kind in ("service", "timer")]
    run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", *instances)

    manual = run(
        "man", "--warnings", "--local-file", next(prefix.glob("share/man/man1/sigmill.1*"))
    )
    commands = re.findall(
        r"^  ([a-z]+) ", cli.run("--help").stdout.decode().split("Examples:")[0], re.M
    )
    assert all(re.search(rf"^ +{command}\b", manual, re.M) for command in commands)

    for installed, shell in (
        ("bash-completion/completions/sigmill", "bash"),
        ("zsh/vendor-completions/_sigmill", "zsh"),
    ):
        script = ROOT / "deploy" / f"completion.{shell}"
        assert (prefix / "share" / installed).read_bytes() == script.read_bytes()


def test_fetch_content(server, tmp_path):
    """It builds the last commit."""
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    run_examples(tmp_path, server, f"-DSIGMILL_GIT=file://{ROOT}", f"-DSIGMILL_GIT_TAG={commit}")


def test_the_tarballs_program_runs_in_a_root_with_only_the_c_library(api, keys, tmp_path):
    root, program = tmp_path / "bare", unpack("tar.gz", tmp_path / "root") / "bin/sigmill"
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", program))
    assert all(re.search(r"/(libc|libm|ld-linux.*)\.so", each) for each in libraries), libraries
    for library in libraries:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    shutil.copy(program, root)
    shutil.copytree(keys, root / "keys")
    inside = ["unshare", "--map-root-user", f"--root={root}", "/sigmill"]
    run(*inside, "key", "create", "new", "--keys", "/keys")
    (root / "sigmill.toml").write_text('keys = "keys"\nallow_insecure = true\n')
    serve = [
        *inside,
        "serve",
        "--config",
        "/sigmill.toml",
        "--listen",
        "127.0.0.1:0",
        "--http",
        "127.0.0.1:0",
    ]
    server = Server(api, tmp_path / "log", serve, {})
    try:
        release = ["--key", "new", "/keys", "--manifest", "/SUMS"]
        run(*inside, "sign", *release, "--server", server.address)
        assert '"valid":true' in run(*inside, "verify", *release, "--keys", "/keys")
        assert server.metric("signatures_total") == 1
    finally:
        server.stop()
