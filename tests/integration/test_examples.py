"""The examples and the clients that they use, from outside the checkout; and the grpcurl line."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import BIN, ROOT, TOOLS, recipes, run
from harness.pki import Pki, tokens

CLIENTS = {
    "python": [sys.executable, "-B", ROOT / "examples/python/client.py"],
    "go": [TOOLS / "bin/example"],
}


@pytest.mark.parametrize("credential", ["none", "token", "certificate"])
@pytest.mark.parametrize("language", CLIENTS)
def test_an_example(serve, server, pki, pyca, tmp_path, language, credential):
    file = tmp_path / "large"
    file.write_bytes(os.urandom(3 * 2**20))
    settings = {"PYTHONPATH": ROOT / "sdk/python/src"}
    if credential != "none":
        grants = 'sign = ["k65"]\nverify = ["k65"]\n'
        server = serve(
            config=f'{Pki.CONFIG}[caller.a]\n{tokens("a")}\ncertificates = ["a.example"]\n{grants}'
        )
        settings["SIGMILL_TLS_CA"] = pki.ca_file
    if credential == "token":
        settings["SIGMILL_TOKEN"] = "a"
    if credential == "certificate":
        files = pki.root.issue("a.example").write(tmp_path / "client")
        settings["SIGMILL_TLS_CERT"], settings["SIGMILL_TLS_KEY"] = files
    done = run(*CLIENTS[language], "k65", file, env=settings | {"SIGMILL_SERVER": server.address})
    assert (done.stdout.lower(), done.stderr) == ("valid: true\nsigned: 1000\n", "")
    pyca("k65").public_key().verify(file.with_suffix(".sig").read_bytes(), file.read_bytes())


def test_the_c_recipe_against_an_installation(cli, tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", BIN.parent, "--prefix", prefix)
    shutil.copytree(ROOT / "examples/c", tmp_path / "examples/c")
    cli.run("key", "create", "release", "--keys", tmp_path / "keys")
    settings = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    settings |= {"SIGMILL_KEYS": "keys", "PATH": os.environ["PATH"]}
    said = run("bash", "-ec", recipes("c.md", "sh")[0], cwd=tmp_path, env=settings).stdout
    assert said == "3309 bytes from version 1 are valid\n"
    registered = (prefix / "share/p11-kit/modules/sigmill.module").read_text()
    assert f"module: {prefix}/lib/libsigmill-pkcs11.so\n" in registered


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_python_recipe_in_a_new_environment(cli, own_keys, guarded, tmp_path, source):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "sdk/python", clone / "sdk/python")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", clone / "sdk/python", cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init"], ["add", "."], [*who, "commit", "-m", "test"]):
            run("git", *command, cwd=clone)
        package = f"git+file://{clone}#subdirectory=sdk/python"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "new")
    python = tmp_path / "new/bin/python"
    run(*pip, "--python", python, "install", package)
    assert list(tmp_path.glob("new/lib/*/site-packages/sigmill/py.typed"))
    cli.run("key", "create", "release", "--keys", own_keys)
    done = run(python, "-c", recipes("python.md", "python")[0], env=guarded().environment)
    assert (done.stdout, done.stderr) == ("1000\n", "")


def test_the_go_client_from_another_module(keys, tmp_path):
    module = shutil.copytree(ROOT / "tests/integration/go", tmp_path / "module")
    settings = os.environ | {"CHECKOUT": ROOT, "PROGRAM": BIN / "sigmill", "KEYS": keys}
    script = recipes("go.md", "sh")[0] + "go test -race -count=1 -v . sigmill\n"
    script += f"{TOOLS}/newer-go/go test -count=1 -v -run Standard ."
    said = run("bash", "-ec", script, cwd=module, env=settings).stdout
    assert "--- PASS: TestSignAll" in said
    assert "--- PASS: TestTheStandardLibrary" in said
    assert "--- PASS: TestConnectionsGrow" in said


def test_grpcurl(server, pyca):
    (line,) = re.findall(r"^grpcurl .*?\n(?=```)", (ROOT / "docs/api.md").read_text(), re.M | re.S)
    line = line.replace("127.0.0.1:50051", server.address).replace("release", "k65")
    reply = json.loads(
        subprocess.check_output(["/bin/sh", "-c", line], env={"PATH": TOOLS / "grpcurl/bin"})
    )
    pyca("k65").public_key().verify(base64.b64decode(reply["signature"]), b"hello")
