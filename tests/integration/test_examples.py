"""The examples, and the grpcurl line of the docs."""

import base64
import json
import os
import re
import subprocess
import sys

import pytest
from harness import ROOT, TOOLS
from harness.pki import Pki, tokens

CLIENTS = {
    "python": [sys.executable, ROOT / "examples/python/client.py"],
    "go": [TOOLS / "bin/example"],
}


@pytest.mark.parametrize("credential", ["none", "token", "certificate"])
@pytest.mark.parametrize("language", CLIENTS)
def test_a_client(api, serve, server, pki, pyca, tmp_path, language, credential):
    file = tmp_path / "large"
    file.write_bytes(os.urandom(3 * 2**20))
    flags, environment = [], {"PYTHONPATH": api.folder}
    if credential != "none":
        grants = "".join(f'{name} = ["k65"]\n' for name in ("sign", "sign_mu", "public_key"))
        server = serve(
            config=f'{Pki.CONFIG}[caller.a]\n{tokens("a")}\ncertificates = ["a.example"]\n{grants}'
        )
        flags = ["--ca", pki.ca_file]
    if credential == "token":
        environment["SIGMILL_TOKEN"] = "a"
    if credential == "certificate":
        certificate, key = pki.root.issue("a.example").write(tmp_path / "client")
        flags += ["--cert", certificate, "--cert-key", key]
    command = [*CLIENTS[language], *flags, server.address, "k65", file]
    said = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert said.startswith("batch: 100 valid\nstream: 2000 valid\n")
    pyca("k65").public_key().verify(
        file.with_suffix(".sig").read_bytes(), file.read_bytes(), b"example"
    )


def test_grpcurl(server, pyca):
    (line,) = re.findall(r"^grpcurl .*?\n(?=```)", (ROOT / "docs/api.md").read_text(), re.M | re.S)
    line = line.replace("127.0.0.1:50051", server.address).replace("release", "k65")
    reply = json.loads(
        subprocess.check_output(["/bin/sh", "-c", line], env={"PATH": TOOLS / "grpcurl/bin"})
    )
    pyca("k65").public_key().verify(base64.b64decode(reply["signature"]), b"hello")
