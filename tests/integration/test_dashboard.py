"""The dashboard in headless Chromium. Its screenshots go to build/screenshots."""

import json
import shutil
import subprocess
import time
from itertools import pairwise

import pytest
from harness import BIN, ROOT, TOOLS, eventually, order, refusal, replace
from harness.pki import Pki, bearer, tokens
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=240_000)
AXE = TOOLS / "javascript/node_modules/axe-core/axe.min.js"
LONG = "a-very-long-name-of-a-key-" + "x" * 38


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    errors, pages = [], []

    def open_page(server, scheme="http", **options):
        pages.append(page := browser.new_page(viewport={"width": 1280, "height": 800}, **options))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("request", lambda asked: server.http in asked.url or errors.append(asked.url))
        page.goto(f"{scheme}://{server.http}/")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


def inspect(page, name):
    """At a desktop's and a phone's width, light and dark: nothing is out of view or hard to use."""
    page.evaluate(AXE.read_text())
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.locator("#range").dispatch_event("change")
            found = page.evaluate("axe.run()")["violations"]
            assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []
            overflowing = """[...document.querySelectorAll("html, section, .scrolls")]
                .filter((each) => each.scrollWidth > each.clientWidth + 1)
                .map((each) => each.innerText)"""
            eventually(lambda overflowing=overflowing: page.evaluate(overflowing) == [])
            file = ROOT / "build/screenshots" / f"{name}-{width}-{scheme}.png"
            page.screenshot(path=file, full_page=True)


def series(page, chart):
    """What the chart draws: each line's points, as (seconds, value)."""
    lines = page.evaluate(f"Chart.getChart('{chart}').data.datasets.map(d => [d.label, d.data])")
    return {label: [(p["x"] / 1000, p["y"]) for p in points] for label, points in lines}


def colours(page, chart):
    return dict(
        page.evaluate(f"Chart.getChart('{chart}').data.datasets.map(d => [d.label, d.borderColor])")
    )


def area(points):
    return sum((x - before) * y for (before, _), (x, y) in pairwise(points))


def bench(spawn, server, *flags, **options):
    command = [BIN / "sigmill", "bench", "--json", "--server", server.address, *flags]
    return spawn(*command, stdout=subprocess.PIPE, **options)


def test_it_opens_on_what_has_happened(serve, spawn, visit):
    server = serve()
    early = visit(server)
    expect(early.locator("#rate")).to_have_text("0")
    expect(early.locator("#state")).to_have_text("ready")
    expect(early.locator("#trouble")).to_be_hidden()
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
    config = "[limits]\nqueue_items = 600\n[engine]\nthreads = 1\n"
    for name, more in (("web", "signatures_per_second = 200"), ("bulk", ""), (hostile, "")):
        config += f'[caller."{name}"]\n{tokens(name)}\nsign = ["*"]\n{more}\n'
    server = serve(config=config)
    page = visit(server)
    refusal(server.stub.Sign, api.SignRequest(key=hostile), **bearer(hostile))
    first = eventually(lambda: colours(page, "errors"))
    faulty = api.SignBatchRequest(key="k44", items=[{"message": b""}, {}, {}])
    server.stub.SignBatch(faulty, **bearer("bulk"))
    refusal(server.stub.Sign, api.SignRequest(key="k44"))

    def row(table, text):
        return page.locator(f"#{table} tr", has_text=text)

    expect(row("refusals", "Unknown key")).to_contain_text(f"{hostile}{hostile}1 call")
    expect(row("refusals", "Faulty request")).to_contain_text("bulkk442 items")
    expect(row("refusals", "No credentials")).to_contain_text("a stranger")
    flags = ["--key", "k65", "--seconds", 240]
    flood = bench(spawn, server, *flags, "--concurrency", 16, env={"SIGMILL_TOKEN": "bulk"})
    expect(row("refusals", "Full queue")).to_contain_text("bulkk65")
    flood.kill()
    bench(spawn, server, *flags, "--calls", "single", "--rate", 900, env={"SIGMILL_TOKEN": "web"})
    expect(row("refusals", "Spent quota")).to_contain_text("raise its signatures_per_second")
    expect(page.locator("#alerts")).to_contain_text("The main cause is: Spent quota.")
    expect(page.locator("#state")).to_contain_text("refusing")
    expect(page.locator("#state")).to_have_class("badge bad")
    eventually(
        lambda: (
            int(row("callers", "web").locator("td").last.inner_text().split("%")[0].strip("<")) > 80
        )
    )
    assert colours(page, "errors").items() > first.items()
    assert len(set(colours(page, "errors").values())) == 5
    inspect(page, "trouble")


def test_every_key_can_be_reached(cli, serve, own_keys, visit):
    for number in range(300):
        shutil.copy(own_keys / "k44.v1.pem", own_keys / f"many-{number:03}.v1.pem")
    for version in range(1, 7):
        shutil.copy(own_keys / "k44.v1.pem", own_keys / f"{LONG}.v{version}.pem")
    cli.run("key", "rotate", LONG, "--keys", own_keys, "--stage")
    cli.run("key", "disable", LONG, "--keys", own_keys, "--key-version", 5)
    page = visit(serve("--keys", own_keys, config=f'[caller.{LONG}]\n{tokens("a")}\nsign = ["*"]'))
    expect(page.locator("#keys tr").first).to_contain_text("v7 stagedv6 currentv5 disabled")
    inspect(page, "many-keys")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("#backends")).to_be_in_viewport()
        expect(page.locator("#keys tr").first).to_be_in_viewport()
    page.get_by_label("Next keys").click()
    expect(page.locator("#keys-shown")).to_contain_text("9 to 16 of 305")
    for wanted, found in (
        (" MANY-299", "many-299ML-DSA-44v1 current0"),
        ("é&=", "No name contains that."),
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
    expect(state).to_have_text("can sign nothing")
    expect(page.locator("#alerts")).to_contain_text("No key has a version that signs.")
    cli.run("key", "enable", "k", "--keys", folder)
    server.terminate()
    expect(state).to_have_text("draining")
    server.kill()
    expect(page.locator("#alerts")).to_contain_text("The server does not answer. The figures below")
    inspect(page, "gone")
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
    request = api.SignBatchRequest(key="k44", items=[api.Item(message=b"")] * 10)

    def shows(column):
        server.stub.SignBatch(request)
        return gpu.locator(f'[data-column="{column}"]').inner_text() not in ("", "0%")

    eventually(lambda: shows("Share") and shows("Chunks filled"))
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
