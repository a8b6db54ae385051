import pytest

from tests.interop.browser.chromium import PROGRAM, chromium


def is_fault(line):
    return line.type == "error" and "Failed to load resource" not in line.text


@pytest.fixture(scope="module")
def browser():
    if PROGRAM is None:
        pytest.skip("there is no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """It fails the test at any script error, breach of the policy, alert, or request to another origin."""
    faults, origins = [], set()
    page = browser.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: is_fault(line) and faults.append(line.text))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert (faults, len(origins)) == ([], 1)
