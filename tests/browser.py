"""Headless Chromium for pages that a test wrote. Import both fixtures where they are needed:

from browser import chromium, visit  # noqa: F401
"""

import shutil

import pytest


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("there is no `chromium` on PATH, so pages are not tested in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """`visit(path, width=1100)` opens a file, offline, and gives Playwright's page.

    The test fails if a page logs an error, opens a dialog or asks for anything but itself.
    """
    context, faults = chromium.new_context(offline=True, reduced_motion="reduce"), []

    def open_page(path, width=1100, height=800):
        page, address = context.new_page(), path.resolve().as_uri()

        def on_request(request):
            if request.url != address and not request.url.startswith("data:"):
                faults.append(f"request for {request.url}")

        def on_console(message):
            if message.type == "error":
                faults.append(message.text)

        def on_dialog(dialog):
            faults.append(f"dialog {dialog.message!r}")
            dialog.dismiss()

        page.on("request", on_request)
        page.on("console", on_console)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.set_viewport_size({"width": width, "height": height})
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert not faults, faults
