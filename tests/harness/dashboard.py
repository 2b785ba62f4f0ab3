"""Reads the dashboard in a browser. Its screenshots go to build/screenshots."""

import subprocess
from itertools import pairwise

from harness import BIN, ROOT, TOOLS, eventually
from playwright.sync_api import expect

expect.set_options(timeout=240_000)
AXE = TOOLS / "javascript/node_modules/axe-core/axe.min.js"


def inspect(page, name):
    """At a desktop's and a phone's width, light and dark: nothing is out of view or hard to use."""
    page.evaluate(AXE.read_text())
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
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


def row(page, table, text):
    return page.locator(f"#{table} tr", has_text=text)


def cell(page, table, text, column):
    return row(page, table, text).locator(f'[data-column="{column}"]')
