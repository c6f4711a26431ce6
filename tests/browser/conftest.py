from contextlib import ExitStack

import pytest

from avaz.export.graphs import voice_files
from avaz.export.site import site_files
from avaz.voices import load_voice
from tests.browser.hosting import SOFTWARE_GPU, Host, chromium


@pytest.fixture(scope="session")
def site():
    """The files of `avaz export mini --site`."""
    voice = load_voice("mini")
    return site_files(voice, voice_files(voice), lambda *_: None)


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other suites need
def browser(program):
    with chromium(program("chromium"), SOFTWARE_GPU) as started:
        yield started


@pytest.fixture
def host(site):
    with Host(site) as serving:
        yield serving


@pytest.fixture
def new_page(browser):
    """Opens pages, each in a fresh profile. None may throw an error that nothing catches."""
    uncaught = []
    with ExitStack() as profiles:

        def open_page(**options):
            page = profiles.enter_context(browser.new_context(**options)).new_page()
            page.set_default_timeout(120_000)
            page.on("pageerror", lambda error: uncaught.append(error))
            return page

        yield open_page
    assert uncaught == []


@pytest.fixture
def page(new_page):
    return new_page()
