"""The dashboard in headless Chromium."""

import json
import re
import shutil
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from harness import eventually, order, refusal, replace
from harness.dashboard import area, bench, cell, colours, inspect, row, series
from harness.pki import Pki, bearer, tokens
from playwright.sync_api import expect

LONG = "a-very-long-name-of-a-key-" + "x" * 38


def callers(*names, more=""):
    grants = 'sign = ["*"]\nverify = ["*"]'
    return "".join(f'[caller."{name}"]\n{tokens(name)}\n{grants}\n{more}\n' for name in names)


def batch(api, count, key="k44", **fields):
    return api.SignBatchRequest(key=key, items=[api.Item(message=b"")] * count, **fields)


def test_it_opens_on_what_has_happened(serve, spawn, visit):
    server = serve()
    early = visit(server)
    expect(early.locator("#rate")).to_have_text("0")
    expect(early.locator("#state")).to_have_text("ready")
    expect(early.locator("#trouble")).to_be_hidden()
    expect(early.locator(".tiles dt").first).to_have_text("Signatures a second mean of 10 s")
    expect(early.locator("#limit")).to_have_text("Nothing was signed or verified in the last hour.")
    inspect(early, "idle")

    early.route("**/report.json*", lambda route: (time.sleep(2), route.continue_()), times=1)
    load = bench(spawn, server, "--key", "k65", "--batch", 50, "--rate", 2000, "--seconds", 4)
    expect(early.locator("#p99")).to_contain_text("s")
    report = json.loads(load.communicate()[0])
    sent = report["signatures"] + 50
    late = visit(server)
    expect(late.locator("#signed")).to_have_text(f"{sent:,}")
    (backend,) = server.signatures()
    for page in (late, early):
        eventually(
            lambda page=page: (
                area(series(page, "throughput")[backend]) == pytest.approx(sent, rel=0.01)
            )
        )
    busy = [[p for p in series(page, "throughput")[backend] if p[1]] for page in (early, late)]
    assert busy[0] == busy[1], "a late reply has changed nothing"
    # Inside the server no call can have taken longer than its client saw. The first is not timed.
    worst = [y for _, y in series(late, "latency")["p99.9"] if y][1:]
    assert 0 < max(worst) <= 1.1 * report["p999_ms"] / 1000
    assert all(1 <= y <= 64 for _, y in series(late, "batches")[backend] if y)

    late.get_by_text("Values as a table").first.focus()
    late.keyboard.press("Enter")
    late.keyboard.press("Tab")
    values = late.get_by_role("group", name="Signatures a second, by back end")
    expect(values).to_be_focused()
    expect(values).to_contain_text(f"{round(busy[1][1][1]):,}")
    inspect(late, "after-load")

    eventually(lambda: values.evaluate("(box) => { box.scrollTop = 40; return box.scrollTop; }"))
    values.blur()
    read, points = values.inner_text(), len(series(late, "throughput")[backend])
    eventually(lambda: len(series(late, "throughput")[backend]) > points + 1)
    assert values.inner_text() == read, "a table that is scrolled stands still"
    values.evaluate("(box) => box.scrollTop = 0")
    eventually(lambda: values.inner_text() != read)


def test_an_hour_at_two_resolutions(server, visit):
    def an_hour_old(route):
        report = route.fetch().json()
        made = report["devices"][0]["backend"]
        for name, step, count in (("seconds", 1, 300), ("tens", 10, 360)):
            ends = (report["now"] - 1000 * step * n for n in reversed(range(count)))
            report[name] = [
                {"end": e, "seconds": step, "signatures": {made: 7 * step}} for e in ends
            ]
        route.fulfill(json=report)

    page = visit(server)
    page.route("**/report.json?after=0&*", an_hour_old)
    page.reload()
    (points,) = eventually(lambda: series(page, "throughput")).values()
    assert {y for _, y in points[:600]} == {7}
    assert [round(b - a) for (a, _), (b, _) in pairwise(points)][:600:599] == [10, 1]
    assert points[-1][0] - points[0][0] > 3500
    page.get_by_label("five minutes").check()
    (points,) = series(page, "throughput").values()
    assert points[-1][0] - points[0][0] <= 300


def test_refusals_have_their_cause_and_their_caller(api, serve, spawn, visit):
    hostile = "<img src=x onerror=alert(1)>"
    config = "[limits]\nqueue_items = 600\n[engine]\nthreads = 1\n" + callers("bulk", hostile)
    config += callers("web", more="signatures_per_second = 200")
    server = serve(config=config)
    page = visit(server)
    refusal(server.stub.Sign, api.SignRequest(key=hostile), **bearer(hostile))
    first = eventually(lambda: colours(page, "errors"))
    faulty = api.SignBatchRequest(key="k44", items=[{"message": b""}, {}, {}])
    server.stub.SignBatch(faulty, **bearer("bulk"))
    refusal(server.stub.Sign, api.SignRequest(key="k44"))

    expect(row(page, "refusals", "Unknown key")).to_contain_text(f"{hostile}{hostile}1 call")
    expect(row(page, "refusals", "Faulty request")).to_contain_text("bulkk442 items")
    expect(row(page, "refusals", "No credentials")).to_contain_text("a stranger")
    flags = ["--key", "k65", "--seconds", 240]
    flood = bench(spawn, server, *flags, "--concurrency", 16, env={"SIGMILL_TOKEN": "bulk"})
    expect(row(page, "refusals", "Full queue")).to_contain_text("bulkk65")
    flood.kill()
    bench(spawn, server, *flags, "--calls", "single", "--rate", 900, env={"SIGMILL_TOKEN": "web"})
    expect(row(page, "refusals", "Spent quota")).to_contain_text("raise its signatures_per_second")
    expect(page.locator("#alerts")).to_contain_text("The main cause is: Spent quota.")
    expect(page.locator("#state")).to_contain_text("refusing")
    expect(page.locator("#state")).to_have_class("badge bad")
    expect(cell(page, "callers", "web", "Quota used")).to_have_text(re.compile(r"^(9|1\d)\d%"))
    assert colours(page, "errors").items() > first.items()
    assert len(set(colours(page, "errors").values())) == 5
    inspect(page, "trouble")


def test_advice_fits_the_fault(api, pki, serve, visit):
    config = Pki.CONFIG + callers("a") + callers("small", more="signatures_per_second = 10")
    config += f'[caller.old]\n{tokens("old", ", expires = 2001-01-01T00:00:00Z")}\nsign = ["*"]\n'
    config += '[caller.lapsed]\ncertificates = ["spiffe://x/lapsed"]\nsign = ["*"]\n'
    server = serve(config=config)
    stub, page = server.connect(pki.credentials()), visit(server)
    for seconds in (2, 8, 60):  # a slow machine may miss the first
        client = pki.root.issue("spiffe://x/lapsed", life=timedelta(seconds=seconds))
        lapsing = server.connect(pki.credentials(client))
        if not lapsing.SignBatch.future(batch(api, 1)).exception():
            break
    eventually(lambda: lapsing.SignBatch.future(batch(api, 1)).exception())
    refusal(stub.SignBatch, batch(api, 11), **bearer("small"))
    refusal(stub.SignBatch, batch(api, 1000, "k87"), **bearer("a"))
    refusal(stub.SignBatch, batch(api, 1, key_version=9), **bearer("a"))
    refusal(stub.SignBatch, batch(api, 1), **bearer("old"))
    refusal(stub.SignBatch, batch(api, 1))
    for cause, caller, advice in (
        ("Batch larger than the burst", "small", "split the batch, or raise its burst"),
        ("Reply over 4 MiB", "a", "smaller batches, or use a stream"),
        ("Unknown version", "a", "Mend the number"),
        ("Expired credentialsold", "old", "new ones"),
        ("Expired credentialslapsed", "lapsed", "new ones"),
        ("No credentials", "a stranger", "a token or a certificate"),
    ):
        expect(cell(page, "refusals", cause, "Caller")).to_have_text(caller)
        expect(cell(page, "refusals", cause, "What to do")).to_contain_text(advice)
    assert "audit" not in page.locator("main").inner_text()

    audited = serve(config=callers("a") + '[audit]\nfile = "audit"')
    refusal(audited.stub.SignBatch, batch(api, 1))
    expect(visit(audited).locator("#refusals")).to_contain_text("The audit log has its address.")


def test_a_few_mistakes_raise_no_alarm_and_all_can_be_read(api, serve, visit):
    names = [f"c{number:02}" for number in range(22)]
    server = serve(config=callers(*names))
    page = visit(server)
    server.stub.SignBatch(batch(api, 1), **bearer("c00"))
    refusal(server.stub.SignBatch, batch(api, 1, "mistyped"), **bearer("c00"))
    expect(cell(page, "callers", "c00", "Refused a second")).to_have_text(re.compile(r"^0\.|^1"))
    assert page.locator("#state").inner_text() == "ready"
    assert page.locator("#alerts").inner_text() == ""

    for name in names[1:]:
        refusal(server.stub.SignBatch, batch(api, 1, "mistyped"), **bearer(name))
    for shown, rows in (("1 to 8 of 22", 8), ("9 to 16 of 22", 8), ("17 to 22 of 22", 6)):
        expect(page.locator("#refusals-shown")).to_contain_text(shown)
        expect(page.locator("#refusals tr")).to_have_count(rows)
        page.get_by_label("Next refusals").dispatch_event("click")


def test_callers_usage_stays_and_the_busiest_come_first(api, serve, visit):
    idle = [f"a{number:02}" for number in range(11)]
    server = serve(
        config=callers(*idle, "ci") + callers("web", more="signatures_per_second = 1200")
    )
    page = visit(server)
    for name, batches in (("ci", 10), ("web", 1)):
        for _ in range(batches):
            server.stub.SignBatch(batch(api, 1200), **bearer(name))
    server.stub.Verify(api.VerifyRequest(key="k44", item=api.Item(message=b"")), **bearer("web"))
    expect(cell(page, "callers", "web", "Verified")).to_have_text("1 (1 in all)")
    expect(cell(page, "callers", "web", "Items a second")).not_to_have_text("0")
    expect(cell(page, "callers", "web", "Items a second")).to_have_text("0")
    expect(cell(page, "callers", "ci", "Signed")).to_have_text("12,000 (12,000 in all)")
    expect(cell(page, "callers", "web", "Signed")).to_have_text("1,200 (1,200 in all)")
    listed = page.locator("#callers .name")
    assert listed.all_inner_texts()[:3] == ["ci", "web", "a00"]
    assert server.metric("caller_verifications_total", caller="web") == 1
    inspect(page, "callers")

    def of_the_last_second(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace("range=300&", "range=1&")))

    page.route("**/report.json?*range=300&*", of_the_last_second)
    page.get_by_label("five minutes").check()
    expect(cell(page, "callers", "ci", "Signed")).to_have_text("0 (12,000 in all)")

    server.stub.SignBatch(batch(api, 1), **bearer("a10"))
    expect(listed.first).to_have_text("a10")


def test_callers_are_ranked_by_what_they_get_and_not_by_what_they_offer(serve, spawn, visit):
    server = serve(config=callers("ci") + callers("web", more="signatures_per_second = 100"))
    flags = ["--key", "k44", "--calls", "single", "--seconds", 240, "--rate"]
    for name, rate in (("web", 500), ("ci", 300)):
        bench(spawn, server, *flags, rate, env={"SIGMILL_TOKEN": name})
    page = visit(server)
    expect(page.locator("#limit")).to_contain_text("A caller's quota holds the rate back")
    expect(page.locator("#callers .name")).to_have_text(["ci", "web"])


def test_keys_say_when_and_are_found_by_their_state(cli, serve, own_keys, visit):
    days = [datetime.now(UTC).date()]
    cli.run("key", "disable", "two", "--keys", own_keys, "--key-version", 2)
    cli.run("key", "retire", "k87", "--keys", own_keys, "--key-version", 1)
    (own_keys / "two.v2.created").write_text("2024-02-03T04:05:06Z\n")
    days.append(datetime.now(UTC).date())
    today = rf"({days[0]}|{days[1]}) \d\d:\d\d"
    page = visit(serve("--keys", own_keys), timezone_id="UTC")
    for wanted, found in (
        ("Disabled", f"^twoML-DSA-65v2 disabledmade 2024-02-03 04:05, disabled {today}0$"),
        ("retired", f"^k87ML-DSA-87v1 retiredmade .*, retired {today}0$"),
    ):
        page.get_by_label("Search the keys").fill(wanted)
        expect(page.locator("#keys")).to_have_text(re.compile(found))


def test_an_older_version_that_signs_is_no_alarm(api, cli, serve, tmp_path, visit):
    (folder := tmp_path / "keys").mkdir()
    server = serve("--keys", folder)
    page = visit(server)
    expect(page.locator("#state")).to_have_text("ready, has no keys")
    assert server.ready()
    for command in (["create"], ["rotate"], ["disable", "--key-version", 2]):
        cli.run("key", *command, "k", "--keys", folder)
    expect(page.locator("#keys")).to_contain_text("v2 disabled")
    server.stub.SignBatch(batch(api, 1, "k", key_version=1))
    assert page.locator("#state").inner_text() == "ready"
    assert page.locator("#alerts").inner_text() == ""


def test_every_key_can_be_reached(cli, serve, own_keys, visit):
    for number in range(300):
        shutil.copy(own_keys / "k44.v1.pem", own_keys / f"many-{number:03}.v1.pem")
    for version in range(1, 7):
        shutil.copy(own_keys / "k44.v1.pem", own_keys / f"{LONG}.v{version}.pem")
    cli.run("key", "rotate", LONG, "--keys", own_keys, "--stage")
    cli.run("key", "disable", LONG, "--keys", own_keys, "--key-version", 5)
    page = visit(serve("--keys", own_keys, config=f'[caller.{LONG}]\n{tokens("a")}\nsign = ["*"]'))
    states = page.locator("#keys tr").first.locator(".badge")
    expect(states).to_contain_text(["v7 staged", "v6 current", "v5 disabled"])
    inspect(page, "many-keys")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("#backends")).to_be_in_viewport()
    page.get_by_label("Next keys").click()
    expect(page.locator("#keys-shown")).to_contain_text("9 to 16 of 305")
    for wanted, found in (
        (" MANY-299", "many-299ML-DSA-44v1 current0"),
        ("é&=", "Nothing fits that."),
    ):
        page.get_by_label("Search the keys").fill(wanted)
        expect(page.locator("#keys")).to_have_text(found)


def test_the_header_follows_the_servers_life(cli, serve, tmp_path, visit):
    cli.run("key", "create", "k", "--keys", folder := tmp_path / "keys")
    server = serve("--keys", folder, config="[shutdown]\ndelay_seconds = 600")
    page = visit(server)
    state = page.locator("#state")
    expect(state).to_have_text("ready")
    cli.run("key", "disable", "k", "--keys", folder)
    expect(state).to_have_text("ready, but no key signs")
    expect(page.locator("#alerts")).to_contain_text("No key has a version that signs.")
    assert server.ready()
    cli.run("key", "enable", "k", "--keys", folder)
    server.terminate()
    expect(state).to_have_text("draining")
    server.kill()
    expect(page.locator("#alerts")).to_contain_text("The server does not answer. The figures below")
    inspect(page, "gone")
    page.emulate_media(color_scheme="dark")
    grid = """() => {
        const { data } = throughput.getContext("2d").getImageData(0, 0, throughput.width, 999);
        const seen = new Set(new Uint32Array(data.buffer).map((pixel) => pixel & 0xffffff));
        return [seen.has(0x41332a), seen.has(0xebe5e1)];
    }"""  # whether it has the dark and the light --line
    eventually(lambda: page.evaluate(grid) == [True, False])
    serve("--http", server.http)
    expect(state).to_have_text("ready, has restarted")
    (points,) = series(page, "throughput").values()
    assert points[0][0] < time.time() - 1


def test_behind_tls_and_a_token(serve, pki, visit, tmp_path):
    server = serve(config=f"{Pki.CONFIG}[monitoring]\ntls = true\n{tokens('watch')}")
    expect(
        visit(
            server,
            "https",
            ignore_https_errors=True,
            http_credentials={"username": "", "password": "x"},
        ).locator("body")
    ).to_contain_text("give a token")
    login = {"username": "me", "password": "watch"}
    page = visit(server, "https", ignore_https_errors=True, http_credentials=login)
    expect(page.locator("#state")).to_have_text("ready")
    replace(tmp_path / "sigmill.toml", f"{Pki.CONFIG}[monitoring]\ntls = true\n{tokens('other')}")
    expect(page.locator("#state")).to_have_text("locked out")


def test_a_fall_back_to_the_cpu_cannot_be_missed(api, serve, visit, tmp_path):
    server = serve("--gpu-min-batch", 9, program="sigmill-simt", SIMT_ORDERS=tmp_path / "orders")
    page = visit(server)
    gpu = page.locator("#backends tr", has_text="GPU 0")
    expect(gpu).to_contain_text("in service")
    request = batch(api, 10)

    def shows(column):
        server.stub.SignBatch(request)
        return gpu.locator(f'[data-column="{column}"]').inner_text() not in ("", "0%")

    eventually(lambda: shows("Share") and shows("Chunks filled"))
    expect(page.locator("#gpus")).to_be_hidden()  # without NVML
    assert "temperature" not in server.get("/metrics")
    order(tmp_path / "orders", "sticky")
    eventually(
        lambda: server.stub.SignBatch(request) and not server.metric("backend_up", backend="cuda")
    )
    assert server.stub.SignBatch(request).results[0].signature

    alarm = page.locator("#alerts .bad")
    expect(alarm).to_contain_text("GPU 0 is out of service. Signing has fallen back to the CPU")
    expect(page).to_have_title("⚠ GPU 0 is out of service.")
    expect(gpu).to_contain_text("needs a restart")
    inspect(page, "fallback")
    page.set_viewport_size({"width": 390, "height": 700})
    page.locator("#batches").scroll_into_view_if_needed()
    expect(alarm).to_be_in_viewport()
    page.locator("summary").last.focus()
    covered = """() => document.activeElement.getBoundingClientRect().top
        < document.querySelector("#alerts .bad").getBoundingClientRect().bottom"""
    while not page.evaluate("document.activeElement.name === 'range'"):
        page.keyboard.press("Shift+Tab")
        assert not page.evaluate(covered)
