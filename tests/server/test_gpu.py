"""The server on the simulated GPU: the CPU's bytes whatever the mix, and whatever goes wrong."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import eventually, order, skip_if_sanitized

KEYS = [("k44", 0), ("k65", 0), ("k87", 0), ("two", 1), ("two", 2)]

# Stands in for a driver whose kernel module comes when a file appears. It remembers a failure.
DRIVER = """
#include <stdlib.h>
#include <unistd.h>
static int failed;
int cuDriverGetVersion(int* version) { *version = atoi(getenv("VERSION")); return 0; }
int cuInit(unsigned flags) { return (failed |= access(getenv("MODULE"), F_OK)) ? 100 : flags; }
"""


@pytest.fixture
def gpu(serve, tmp_path):
    def start(*flags, **options):
        return serve(*flags, program="sigmill-simt", SIMT_ORDERS=tmp_path / "orders", **options)

    return start


def sign_under_all_keys(cli, where, lines):
    """Through the CLI, with all keys at once."""

    def sign(key):
        flags = ["--key", key[0], "--key-version", key[1], "--deterministic", "--lines", "-"]
        text = "".join(f"This is message {n}.\n" for n in range(lines))
        return cli.records("sign", *where, *flags, stdin=text.encode())

    with ThreadPoolExecutor(len(KEYS)) as pool:
        return list(pool.map(sign, KEYS))


@pytest.mark.parametrize(
    ("fault", "logged"),
    [
        ("error", "cudaLaunchKernel\\(\\w+\\): simulated error"),
        ("sticky", "Restart Sigmill"),
        ("hang", "a stream has hung"),
        ("block", "a call into the driver has not returned"),
        ("flip", "does not verify"),
        ("reuse", "a sampled signature differs"),
    ],
)
def test_each_fault_leaves_the_cpus_bytes(cli, keys, gpu, tmp_path, fault, logged):
    server = gpu("--backend", "cuda", "--gpu-streams", 1, "--gpu-slots", 24, SIMT_DEVICES="2")
    order(tmp_path / "orders", fault)
    expected = sign_under_all_keys(cli, ["--keys", keys, "--backend", "reference"], 9)
    assert sign_under_all_keys(cli, ["--server", server.address, "--timeout", 200], 9) == expected
    assert re.search(f"is out of service: .*({logged})", server.log.read_text())
    assert server.signatures() == {"cuda": 9 * len(KEYS)}
    assert server.metric("backend_failures_total") == 1
    assert server.metric("backend_failover_items_total") > 0
    if fault in ("hang", "block"):
        order(tmp_path / "orders", "resume")
    eventually(lambda: server.metric("backend_up") == (1 if fault == "sticky" else 2))


def test_a_thousand_concurrent_single_calls_share_chunks(api, gpu, pyca):
    server = gpu("--backend", "cuda", "--gpu-streams", 1, "--gpu-slots", 256)
    messages = [b"%d" % n for n in range(1000)]
    calls = [
        server.stub.Sign.future(api.SignRequest(key="k44", item=api.Item(message=message)))
        for message in messages
    ]
    public = pyca("k44").public_key()
    for call, message in zip(calls, messages, strict=True):
        public.verify(call.result().signature, message)
    assert server.metric("gpu_signatures_total") / server.metric("gpu_rounds_total") > 30
    assert 4 < server.metric("gpu_attempts_total") / 1000 < 9  # the scheme's mean is 4.36 for each


def test_a_driver_that_loads_late_shows_until_its_gpu_signs(api, gpu, tmp_path):
    server = gpu("--gpu-min-batch", 1, SIMT_NO_DRIVER="1")
    assert "warning cuda: this machine seems to have a GPU" in server.log.read_text()
    assert (server.metric("gpu_driver_missing"), server.ready()) == (1, True)
    order(tmp_path / "orders", "driver")
    eventually(lambda: server.metric("gpu_driver_missing") == 0)
    assert server.stub.Sign(api.SignRequest(key="k44", item=api.Item(message=b""))).signature
    assert server.signatures() == {"cuda": 1}


def test_the_real_runtime_is_not_started_before_the_driver_is_ready(cli, serve, tmp_path):
    if b"built without CUDA" in cli.run("info").stdout:
        pytest.skip("this build has no CUDA")
    library = tmp_path / "libcuda.so.1"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=DRIVER.encode(), check=True
    )
    driver = {"LD_LIBRARY_PATH": tmp_path, "MODULE": tmp_path / "module", "VERSION": "13000"}

    old = serve(**driver | {"VERSION": "12080"})
    assert "but the NVIDIA driver is too old for CUDA 13" in old.log.read_text()
    assert serve(**driver, CUDA_VISIBLE_DEVICES="-1").metric("gpu_driver_missing") == 0

    late = serve(**driver)
    assert "but there is no CUDA device" in late.log.read_text()
    assert "cudaGetDeviceCount" not in late.log.read_text()
    driver["MODULE"].touch()
    # Now the runtime is started. It needs more than this stand-in has, and says so.
    eventually(lambda: "cudaGetDeviceCount" in late.log.read_text())
    assert (late.metric("gpu_driver_missing"), late.ready()) == (1, True)


def test_sizes_that_are_set_are_kept(gpu):
    server = gpu(config="[engine]\ngpu_streams = 3\ngpu_slots = 20")
    assert "is in service with 3 streams of 20 slots" in server.log.read_text()


def test_every_thread_has_a_name(gpu):
    skip_if_sanitized()  # which has a thread of its own
    server = gpu("--gpu-streams", 2)
    threads = Path(f"/proc/{server.process.pid}/task")

    def names():
        return [file.read_text().strip() for file in threads.glob("*/comm")]

    ours = {"gpu0-stream1", "gpu0-driver1", "gpu0-keys", "gpu0-watch", "cpu-worker1", "grpc-serve"}
    eventually(lambda: ours < set(names()) and "start" not in names())
    assert names().count("sigmill-simt") == 2, "the main one, and the simulator's own"


def test_a_short_command_never_starts_the_gpu(cli, keys, tmp_path):
    (tmp_path / "lines").write_text("a line\n" * 100)
    sign = ["sign", "--keys", keys, "--key", "k44", "--lines", tmp_path / "lines"]
    assert "cuda" not in cli.run(*sign, program="sigmill-simt").stderr
    assert " on cuda" in cli.run(*sign, "--backend", "cuda", program="sigmill-simt").stderr
