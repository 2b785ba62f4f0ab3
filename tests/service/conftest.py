"""Fixtures that run the real programs: the CLI, servers on loopback, and a generated client."""

import importlib
import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import grpc
import pytest
from cryptography.hazmat.primitives import serialization
from grpc_tools import protoc

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("SIGMILL_BIN", ROOT / "build" / "bin"))


class Cli:
    def run(self, *arguments, stdin=b"", status=0, program="sigmill", **options):
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(
            [BIN / program, *map(str, arguments)],
            input=stdin,
            stderr=subprocess.PIPE,
            timeout=300,
            check=False,
            **options,
        )
        done.stderr = done.stderr.decode(errors="replace")
        assert done.returncode == status, done.stderr
        return done

    def records(self, *arguments, **options):
        return [json.loads(line) for line in self.run(*arguments, **options).stdout.splitlines()]


class Server:
    def __init__(self, api, log, program, arguments, environment):
        self.log = log
        with log.open("w") as errors:
            ports = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
            self.process = subprocess.Popen(
                [BIN / program, "serve", *ports, *map(str, arguments)],
                stderr=errors,
                env=os.environ | environment,
            )
        for _ in range(12000):
            if found := re.search(r"serving gRPC on (\S+) and HTTP on (\S+)\n", log.read_text()):
                break
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.01)
        self.address, self.http = found.groups()
        self.channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])
        self.stub = api.SignerStub(self.channel)

    def get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.http}{path}", timeout=60) as reply:
            return reply.read().decode()

    def signatures(self):
        """How many signatures each back end has made."""
        made = {}
        pattern = r'sigmill_signatures_total\{.*backend="(\w+)".*\} (\S+)'
        for backend, count in re.findall(pattern, self.get("/metrics")):
            made[backend] = made.get(backend, 0) + int(float(count))
        return made

    def stop(self):
        self.channel.close()
        if "stopping" not in self.log.read_text():
            self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(120) == 0, self.log.read_text()
        finally:
            self.process.kill()


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """The messages and the stub, generated from the proto."""
    out = tmp_path_factory.mktemp("generated")
    flags = [f"-I{ROOT / 'proto'}", f"--python_out={out}", f"--grpc_python_out={out}"]
    assert protoc.main(["protoc", *flags, "sigmill/v1/signer.proto"]) == 0
    sys.path.insert(0, str(out))
    messages = importlib.import_module("sigmill.v1.signer_pb2")
    messages.SignerStub = importlib.import_module("sigmill.v1.signer_pb2_grpc").SignerStub
    return messages


@pytest.fixture(scope="session")
def keys(cli, tmp_path_factory):
    """A key directory with k44, k65 and k87, and `two` in versions 1 and 2."""
    folder = tmp_path_factory.mktemp("keys")
    for level in (44, 65, 87):
        cli.run("key", "create", f"k{level}", "--keys", folder, "--alg", f"ML-DSA-{level}")
    for name in ("two", "next"):
        cli.run("key", "create", name, "--keys", folder)
    (folder / "next.v1.pem").rename(folder / "two.v2.pem")
    return folder


@pytest.fixture(scope="session")
def pyca(keys):
    """The same keys, as pyca/cryptography reads them from their files."""

    def load(name, version=1):
        pem = (keys / f"{name}.v{version}.pem").read_bytes()
        return serialization.load_pem_private_key(pem, None)

    return load


@pytest.fixture(scope="session")
def server(api, keys, tmp_path_factory):
    running = Server(api, tmp_path_factory.mktemp("log") / "log", "sigmill", ["--keys", keys], {})
    yield running
    running.stop()


@pytest.fixture
def serve(api, keys, tmp_path):
    """Starts further servers, for this test alone."""
    started = []

    def start(*arguments, program="sigmill", **environment):
        log = tmp_path / f"server-{len(started)}.log"
        started.append(Server(api, log, program, ["--keys", keys, *arguments], environment))
        return started[-1]

    yield start
    for running in started:
        running.stop()


@pytest.fixture(scope="session")
def vectors():
    folder = Path(os.environ.get("SIGMILL_VECTORS", ROOT.parent / "shared" / "vectors"))
    if not folder.is_dir():
        pytest.skip("the public vectors are absent; set SIGMILL_VECTORS")
    return folder
