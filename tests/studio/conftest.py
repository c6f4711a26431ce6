import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serve.running import running_server
from tests.studio.driver import PATIENCE_MS, Studio

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


# Playwright's event loop holds the thread while it is open, so it must not outlive a module.
@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture(scope="session")
def studio_server():
    with running_server() as server:
        yield server


@pytest.fixture
def visit(browser, studio_server):
    """Opens the studio in a new profile. A script error, a breach of the policy or another host fails the test."""
    visits = []

    def open_studio(url=studio_server.url, **options):
        visits.append(Studio(browser, url, **options))
        return visits[-1]

    yield open_studio
    for each in visits:
        each.page.context.close()
    assert [fault for each in visits for fault in each.faults] == []


@pytest.fixture
def studio(visit):
    return visit().ready()
