"""Each sentence on what holds the rate back, under the condition that it names. The one on a quota
is in test_dashboard.py."""

import itertools
import os
import re
import threading
import time
from contextlib import contextmanager, suppress

import grpc
import pytest
from harness import eventually
from harness.dashboard import bench, cell, inspect, row
from playwright.sync_api import expect

LONG = ["--key", "k44", "--seconds", 240]
ONE_WORKER = "[engine]\nthreads = 1\n"
ONLY_THE_GPU = ["--backend", "cuda", "--gpu-streams", 1, "--gpu-slots"]
LARGE = re.compile(r"^([5-9]\d|100)%$")


def says(page, server, limit, sentence):
    expect(page.locator("#limit")).to_contain_text(sentence)
    assert server.metric("limited_seconds_total", limit=limit) > 0


@contextmanager
def repeated(*steps):
    """Each is taken again and again, on a thread of its own."""
    done = threading.Event()

    def repeat(step):
        while not done.is_set():
            step()

    threads = [threading.Thread(target=repeat, args=(step,)) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_a_light_load(api, serve, visit):
    server = serve()
    page = visit(server)
    reply = server.stub.Sign(api.SignRequest(key="k44", item=api.Item(message=b"")))
    says(page, server, "callers", "Nothing in the server holds the rate back")
    stages = page.locator("#stages td:first-child")
    expect(stages).to_have_text(["Waiting", "Signing or verifying", "Sending"])
    assert server.metric("sent_bytes_total") == reply.ByteSize()
    assert server.metric("stage_calls_total") == 1
    expect(cell(page, "parts", "Sent a second", "Peak")).to_contain_text("kB")


def test_the_cpu_workers(serve, spawn, visit):
    server = serve(config=ONE_WORKER)
    page = visit(server)
    load = bench(spawn, server, *LONG, "--concurrency", 16)
    says(page, server, "cpu", re.compile(r"^The CPU workers are fully busy"))
    expect(page.locator("#limit-time")).to_contain_text(" s of the last hour.")
    expect(cell(page, "parts", "CPU workers", "Peak")).to_have_text(LARGE)
    expect(cell(page, "stages", "Waiting", "Share")).to_have_text(LARGE)
    load.kill()
    says(page, server, "cpu", "Earlier, but not now: The CPU workers are fully busy")


def test_workers_that_yield_their_core_to_other_programs_are_busy(serve, spawn, visit):
    core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    server = serve(config=ONE_WORKER, under=core)
    page = visit(server)
    spawn(*core, "sh", "-c", "while :; do :; done")
    bench(spawn, server, *LONG, "--calls", "single", "--rate", 50)  # for which workers yield
    bench(spawn, server, *LONG, "--batch", 1024, "--concurrency", 2)
    says(page, server, "cpu", "The CPU workers are fully busy")


def test_a_present_limit_comes_before_a_longer_one(server, visit):
    def with_a_past(route):
        report = route.fetch().json()
        limits = ["connection"] * 200 + ["cpu"] * 8
        report["seconds"] = [
            {"end": report["now"] - 1000 * (208 - n), "seconds": 1, "limits": {limit: 1}}
            for n, limit in enumerate(limits)
        ]
        route.fulfill(json=report | {"tens": []})

    page = visit(server)
    page.route("**/report.json?after=0&*", with_a_past)
    page.reload()
    expect(page.locator("#verdict p")).to_contain_text("a replica. That was so for 8 s of the last")


def test_a_serving_thread(serve, spawn, visit):
    server = serve()
    page = visit(server)
    for _ in range(2):
        bench(spawn, server, *LONG, "--calls", "single", "--concurrency", 256)
    says(page, server, "serving", "A serving thread is fully busy")
    expect(cell(page, "parts", "Busiest serving thread", "Peak")).to_have_text(LARGE)


def test_the_audit_log(serve, spawn, tmp_path, visit):
    os.mkfifo(tmp_path / "audit")
    log = os.open(tmp_path / "audit", os.O_RDWR | os.O_NONBLOCK)

    def read_slowly():
        time.sleep(0.1)
        with suppress(BlockingIOError):
            os.read(log, 4096)

    with repeated(read_slowly):
        server = serve(config='[audit]\nfile = "audit"')
        page = visit(server)
        bench(spawn, server, *LONG, "--batch", 50, "--concurrency", 4)
        says(page, server, "audit", "Calls wait for the audit log")
        most = re.compile(r"^(7[5-9]|[89]\d|100)%$")  # since it holds up no reply's sending
        expect(cell(page, "stages", "The audit log", "Share")).to_have_text(most)
        server.kill()
    os.close(log)


@pytest.mark.parametrize(
    ("connections", "limit", "sentence"),
    [(1, "connection", "One connection carries all the load"), (3, "network", "Replies wait")],
)
def test_replies_that_are_taken_slowly(api, serve, visit, connections, limit, sentence):
    server = serve()
    page = visit(server)
    request = api.SignStreamRequest(key="k44", items=[api.Item(message=b"")] * 40)
    narrow = [("grpc.http2.bdp_probe", 0)]
    streams = [
        server.connect(options=narrow).SignStream(itertools.repeat(request, 5000))
        for _ in range(connections)
    ]
    with repeated(lambda: (time.sleep(0.1), list(map(next, streams)))):
        says(page, server, limit, sentence)
        expect(cell(page, "stages", "Sending", "Share")).to_have_text(LARGE)
        share = cell(page, "parts", "On the busiest connection", "Mean")
        expect(share).to_have_text("100%" if connections == 1 else re.compile(r"^[3-6]\d%"))
    for stream in streams:
        stream.cancel()


def test_bursts(api, serve, visit):
    server = serve(config=ONE_WORKER + "[limits]\nqueue_items = 600")
    page = visit(server)
    request = api.SignBatchRequest(key="k87", items=[api.Item(message=b"")] * 300)

    def burst():
        for call in [server.stub.SignBatch.future(request) for _ in range(8)]:
            with suppress(grpc.RpcError):
                call.result()
        time.sleep(0.6)

    with repeated(burst):
        says(page, server, "bursts", "Bursts overflow the queue")


@pytest.mark.parametrize(
    ("gpu", "limit", "sentence"),
    [(0, "gpu", "The GPU is fully busy: add"), (1, "gpu_throttled", "fully busy, and throttled")],
)
def test_a_full_gpu(serve, spawn, visit, nvml, gpu, limit, sentence):
    server = serve(
        *ONLY_THE_GPU, 4, "--gpus", gpu, program="sigmill-simt", SIMT_DEVICES="2", **nvml
    )
    page = visit(server)
    bench(spawn, server, *LONG, "--batch", 4, "--concurrency", 4)
    says(page, server, limit, sentence)
    expect(cell(page, "parts", f"GPU {gpu}", "Peak")).to_have_text(LARGE)


def test_a_gpu_that_is_a_fifth_full(serve, spawn, visit):
    server = serve(*ONLY_THE_GPU, 20, program="sigmill-simt")
    page = visit(server)
    bench(spawn, server, *LONG, "--batch", 4, "--concurrency", 1)
    says(page, server, "gpu_underfed", re.compile(r"The GPU is only (1\d|20)% busy: send larger"))


def test_each_gpus_health(serve, visit, nvml):
    server = serve("--backend", "cuda", program="sigmill-simt", SIMT_DEVICES="4", **nvml)
    page = visit(server)
    memory, power = "2.8 GB of 80 GB", "412 W of 700 W"
    for name, *rest in (
        ["GPU 0", memory, "54 °C", power, "no", "0 uncorrected 7 corrected"],
        ["GPU 1", memory, "91 °C", power, "by heat, power", "2 uncorrected 7 corrected"],
        ["GPU 2", memory, "", "", "", ""],
    ):
        expect(row(page, "health", name).locator("td")).to_have_text([name, *rest])
    expect(page.locator("#health tr")).to_have_count(3)  # NVML does not know the fourth
    expect(page.locator("#alerts")).to_contain_text("GPU 1 has had uncorrected memory errors.")
    eventually(lambda: server.metric("gpu_throttled", device="1") == 2)
    assert server.metric("gpu_temperature_celsius") == 54 + 91
    assert server.metric("gpu_ecc_errors_total", kind="uncorrected") == 2
    inspect(page, "gpus")
