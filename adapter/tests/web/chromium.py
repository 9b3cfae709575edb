"""The dashboard in a real browser."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from runner.harness import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def launched():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser") or playwright.chromium.executable_path
        if not os.path.exists(path) and not os.environ.get("CI"):
            pytest.skip("needs Chromium, on PATH or from `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, url):
    """Fails if a script raises, or the page asks anyone but the runner."""
    faults, requests = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page
    assert not faults
    assert all(each.startswith(url) for each in requests)


def card(page, name):
    return page.locator(".card", has=page.get_by_text(name, exact=True))


def find(page, text):
    page.get_by_label("Find a table").fill(text)


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")
