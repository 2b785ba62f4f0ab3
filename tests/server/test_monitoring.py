"""The metrics of callers and causes, and who may read them."""

import json
import re
import shutil

import grpc
import pytest
from harness import ROOT, eventually, refusal, replace, skip_if_sanitized, web
from harness.pki import Pki, bearer, tokens


def test_each_caller_has_its_counts_and_causes(api, serve):
    server = serve(
        config=f'[key.k87]\ncontext = "c"\n[caller.a]\n{tokens("a")}\nsign = ["*"]\n'
        f'[caller.slow]\n{tokens("slow")}\nsign = ["*"]\nsignatures_per_second = 2\n'
    )
    items = [{"message": b"", "context": b"c"}, {"message": b""}, {"message": b""}, {}]
    server.stub.SignBatch(api.SignBatchRequest(key="k87", items=items), **bearer("a"))
    batch = api.SignBatchRequest(key="k44", items=items[:3])
    for token in ("slow", "wrong"):
        refusal(server.stub.SignBatch, batch, **bearer(token))

    assert server.metric("caller_signatures_total", caller="a") == 1
    assert server.metric("caller_calls_total") == 3
    assert server.metric("caller_quota", caller="slow") == 2
    assert server.metric("signing_duration_seconds_count") == 1
    pattern = r'^sigmill_refused_items_total\{caller="(.*)",cause="(.*)"\} (\d+)$'
    assert sorted(re.findall(pattern, server.get("/metrics"), re.M)) == [
        ("", "unknown_credentials", "1"),
        ("a", "bad_request", "1"),
        ("a", "key_rule", "2"),
        ("slow", "over_burst", "3"),
    ]
    assert server.metric("refused_calls_total") == 2


def test_the_buckets_of_signing_times_add_up_and_keep_their_labels(api, serve):
    server = serve()
    for _ in range(3):
        server.stub.SignBatch(api.SignBatchRequest(key="k44", items=[{"message": b""}]))
    pattern = r'^sigmill_signing_duration_seconds_bucket\{le="(.*)"\} (\d+)$'
    bounds, counts = zip(*re.findall(pattern, server.get("/metrics"), re.M), strict=True)
    assert bounds[:2] == ("1.52587890625e-05", "1.663982746376431e-05")
    assert (len(bounds), *bounds[-2:]) == (178, "64", "+Inf")
    assert list(counts) == sorted(counts)
    assert (counts[0], counts[-1]) == ("0", "3")
    assert 0 < server.metric("signing_duration_seconds_sum") < 3 * 64


def test_the_published_keys_follow_a_rotation_and_so_does_their_etag(cli, serve, own_keys):
    server = serve("--keys", own_keys, config="[key.two]\njwks = true")

    def fetch(etag='"none"'):
        url = f"http://{server.http}/.well-known/jwks.json"
        return web.session().get(url, headers={"If-None-Match": etag})

    before = fetch()
    assert (before.status_code, len(before.json()["keys"])) == (200, 2)
    unchanged = fetch(before.headers["ETag"])
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    cli.run("key", "rotate", "two", "--keys", own_keys)
    server.reload()
    assert len(fetch(before.headers["ETag"]).json()["keys"]) == 3


def test_the_page_and_the_docs_know_every_cause():
    names = re.findall(r'\{"(\w+)", absl', (ROOT / "base/cause.h").read_text())
    on_the_page = (ROOT / "server/monitoring/dashboard/causes.js").read_text()
    assert sorted(re.findall(r"^  (\w+): \[", on_the_page, re.M)) == sorted(names)
    assert [n for n in names if f"`{n}`" not in (ROOT / "docs/monitoring.md").read_text()] == []


def test_tls_and_a_token_leave_the_probes_open(serve, pki, tmp_path):
    def config(token):
        return f"{Pki.CONFIG}[monitoring]\ntls = true\n{token}\n"

    server = serve(config=config(tokens("first")))

    def status(path, **options):
        return (
            web.session()
            .get(f"https://{server.http}{path}", verify=pki.ca_file, **options)
            .status_code
        )

    for path in ("/healthz", "/readyz", "/.well-known/jwks.json"):
        assert status(path) == 200
    for path in ("/", "/metrics", "/static/report.json"):
        assert status(path) == status(path, auth=("first", "wrong")) == 401
        assert status(path, auth=("", "first")) == 200
        assert status(path, headers={"Authorization": "Bearer first"}) == 200
    with pytest.raises(OSError):  # noqa: PT011
        server.get("/healthz")

    replace(tmp_path / "sigmill.toml", config(tokens("second")))
    eventually(lambda: status("/", auth=("", "second")) == 200)
    assert status("/", auth=("", "first")) == 401
    replace(tmp_path / "sigmill.toml", config(""))
    eventually(lambda: status("/", auth=("", "second")) == 401)
    assert status("/") == 401


def test_many_keys_and_callers_take_bounded_memory(api, serve, own_keys):
    skip_if_sanitized()
    for number in range(10_000):
        shutil.copy(own_keys / "k44.v1.pem", own_keys / f"key{number}.v1.pem")
    config = "".join(f'[caller.c{n}]\n{tokens(str(n))}\nsign = ["*"]\n' for n in range(1000))
    server = serve("--keys", own_keys, config=config)

    def everyone_calls(name, code=grpc.StatusCode.NOT_FOUND):
        for first in range(0, 10_000, 500):
            calls = [
                server.stub.Sign.future(
                    api.SignRequest(key=name(n), item={"message": b""}), **bearer(str(n % 1000))
                )
                for n in range(first, first + 500)
            ]
            assert {call.code() for call in calls} == {code}
        server.get("/metrics")
        report = server.get("/static/report.json")
        assert len(report) < 250_000
        return json.loads(report)["total"], server.mib("RssAnon")

    everyone_calls(lambda n: f"key{n}", grpc.StatusCode.OK)
    _, before = everyone_calls(lambda n: f"{n:128}")
    for more in "ab":
        total, after = everyone_calls(lambda n, more=more: f"{more}{n:127}")
    assert (total["signatures"], total["refusedCalls"]) == (10_000, 30_000)
    assert after < before + 16
