"""A browser, and a stand-in for NVML."""

import shutil
import sysconfig
from pathlib import Path

import pytest
from harness import run
from playwright.sync_api import sync_playwright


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


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    """The environment in which a server finds nvml.c."""
    folder, source = tmp_path_factory.mktemp("nvml"), Path(__file__).with_name("nvml.c")
    headers = Path(sysconfig.get_path("purelib"), "nvidia/cu13/include")
    flags = ["-Wall", "-Werror", "-shared", "-fPIC", "-isystem", headers]
    run("cc", *flags, source, "-o", folder / "libnvidia-ml.so.1")
    return {"LD_LIBRARY_PATH": folder}
