"""The fixtures of the tests that drive the real programs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from harness import BIN, PORTS, ROOT, Cli, Server
from harness.pki import Pki, tokens
from harness.web import access_key
from sigmill.v1 import signer_pb2, signer_pb2_grpc


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def api():
    """The messages and the stub."""
    signer_pb2.SignerStub = signer_pb2_grpc.SignerStub
    return signer_pb2


@pytest.fixture(scope="session")
def keys(cli, tmp_path_factory):
    """A key directory with k44, k65 and k87, and `two` in versions 1 and 2."""
    folder = tmp_path_factory.mktemp("keys")
    for level in (44, 65, 87):
        cli.run("key", "create", f"k{level}", "--keys", folder, "--alg", f"ML-DSA-{level}")
    for command in ("create", "rotate"):
        cli.run("key", command, "two", "--keys", folder)
    return folder


@pytest.fixture
def own_keys(keys, tmp_path):
    """A copy that the test may change."""
    return shutil.copytree(keys, tmp_path / "keys")


@pytest.fixture(scope="session")
def pyca(keys):
    """The same keys, as pyca/cryptography reads them from their files."""

    def load(name, version=1, folder=keys):
        pem = (folder / f"{name}.v{version}.pem").read_bytes()
        return serialization.load_pem_private_key(pem, None)

    return load


@pytest.fixture(scope="session")
def server(api, keys, tmp_path_factory):
    command = [BIN / "sigmill", "serve", *PORTS, "--keys", keys]
    running = Server(api, tmp_path_factory.mktemp("log") / "log", command, {})
    yield running
    running.stop()


@pytest.fixture
def serve(api, keys, tmp_path):
    """Starts further servers, for this test alone. `config` is the text of its sigmill.toml."""
    started = []

    def start(*arguments, config=None, program="sigmill", under=(), **environment):
        usual = {"--keys": keys, PORTS[0]: PORTS[1], PORTS[2]: PORTS[3]}
        if config is not None:
            usual["--config"] = tmp_path / "sigmill.toml"
            usual["--config"].write_text(config)
        flags = [word for pair in usual.items() if pair[0] not in arguments for word in pair]
        log = tmp_path / f"server-{len(started)}.log"
        command = [*under, BIN / program, "serve", *flags, *arguments]
        started.append(Server(api, log, command, environment))
        return started[-1]

    yield start
    for running in started:
        running.stop()


@pytest.fixture
def guarded(serve, own_keys, tmp_path):
    """Starts a server that demands a token, over own_keys. The token `all` may do everything, and
    `sign` may only sign messages. A second start takes the first one's address."""
    grants = "".join(
        f'{name} = ["*"]\n' for name in ("sign", "sign_mu", "verify", "public_key", "manage")
    )
    config = (
        f"[caller.all]\n{tokens('all')}\n{access_key(tmp_path, 'all')}\n{grants}"
        f'[caller.sign]\n{tokens("sign")}\nsign = ["*"]\n'
    )
    address = "127.0.0.1:0"

    def start(*arguments, more=""):
        nonlocal address
        running = serve("--keys", own_keys, "--listen", address, *arguments, config=config + more)
        address = running.address
        running.environment = {"SIGMILL_SERVER": address, "SIGMILL_TOKEN": "all"}
        return running

    return start


@pytest.fixture
def spawn():
    """Starts a process that ends with the test, if not before."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen(list(map(str, command)), **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def pki(tmp_path):
    return Pki(tmp_path)


@pytest.fixture(params=["local", "server"])
def where(request, keys, server):
    return ["--keys", keys] if request.param == "local" else ["--server", server.address]


@pytest.fixture(scope="session")
def vectors():
    folder = Path(os.environ.get("SIGMILL_VECTORS", ROOT.parent / "shared" / "vectors"))
    if not folder.is_dir():
        pytest.skip("the public vectors are absent; set SIGMILL_VECTORS")
    return folder
