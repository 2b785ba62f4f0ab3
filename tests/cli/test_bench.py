"""sigmill bench."""

from collections import Counter

import pytest
from harness import free_port, read_records
from harness.pki import tokens


@pytest.mark.parametrize(
    ("calls", "method", "items"),
    [
        ("single", "Sign", 1),
        ("batch", "SignBatch", 20),
        ("stream", "SignStream", 20),
        ("packed", "SignPacked", 20),
        ("client", "SignPacked", 50),
    ],
)
@pytest.mark.parametrize("pace", [[], ["--rate", 400]])
def test_it_reports_what_the_server_did(cli, serve, calls, method, items, pace):
    server = serve()
    (report,) = cli.records(
        "bench", "--server", server.address, "--key", "k44", "--calls", calls, "--batch", items,
        "--seconds", 0.25, "--json", *pace,
    )  # fmt: skip
    assert report["failed_calls"] == {}
    assert server.metric("signatures_total") == report["signatures"] + items, "and one to warm up"
    assert server.metric("calls_total", method=method, code="OK") == report["calls"] + 1
    assert 0 < report["p50_ms"] <= report["p99_ms"] <= report["p999_ms"]
    if pace:
        assert report["signatures"] == 100


def test_the_calls_of_many_threads_are_merged(cli, serve):
    server = serve()
    (report,) = cli.records(
        "bench", "--server", server.address, "--key", "k44", "--calls", "merged",
        "--concurrency", 100, "--seconds", 1, "--json",
    )  # fmt: skip
    assert server.metric("signatures_total") == report["signatures"] + 1
    assert server.metric("calls_total", method="SignBatch", code="OK") < report["calls"]
    assert "--calls merged needs --server" in cli.refuses("bench", "--calls", "merged")
    many = ("--server", server.address, "--key", "k44", "--calls", "merged", "--concurrency", 2000)
    assert "at most 1024" in cli.refuses("bench", *many)


@pytest.mark.parametrize("calls", ["batch", "stream"])
def test_it_counts_what_is_shed(cli, serve, calls):
    quota = f'[caller.a]\n{tokens("a")}\nsign = ["*"]\nsignatures_per_second = 1\nburst = 300'
    (report,) = cli.records(
        "bench", "--server", serve(config=quota).address, "--key", "k44", "--calls", calls,
        "--batch", 100, "--rate", 4000, "--seconds", 0.25, "--json", env={"SIGMILL_TOKEN": "a"},
    )  # fmt: skip
    assert (report["calls"], report["failed_calls"]) == (2, {"RESOURCE_EXHAUSTED": 8})


def test_without_a_server_it_times_the_engine(cli):
    text = cli.run("bench", "--backend", "portable", "--batch", 4, "--seconds", 0.1).stdout.decode()
    assert [line.split()[0] for line in text.splitlines()] == [
        "throughput",
        "latency",
        "failed",
        "engine",
    ]


def test_a_mistake_shows_at_once(cli, server):
    assert "no key named" in cli.refuses("bench", "--server", server.address, "--key", "nope")
    cli.run("bench", "--server", f"127.0.0.1:{free_port()}", "--key", "k", status=3)


def test_connections_take_turns(cli, serve, tmp_path):
    server = serve(config='[audit]\nfile = "audit"')
    flags = ["--calls", "packed", "--batch", 4, "--connections", 3, "--seconds", 0.2]
    cli.run("bench", "--server", server.address, "--key", "k44", *flags)
    lines = [
        line for line in read_records(tmp_path / "audit") if line.get("method") == "SignPacked"
    ]
    calls = Counter(line["peer"] for line in lines).values()
    assert len(calls) == 3
    assert max(calls) - min(calls) <= 1
