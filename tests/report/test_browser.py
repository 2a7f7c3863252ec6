import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
playwright = pytest.importorskip("playwright.sync_api")

OVERFLOWING = """[document.documentElement, ...document.querySelectorAll('.scroll')]
    .filter(element => element.scrollWidth > element.clientWidth + 1).length"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """A page that must load nothing beside itself, and log no complaint."""
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    yield page
    assert [url for url in requests if not url.startswith("data:")] == [page.url.split("#")[0]]
    assert not complaints


def test_the_page_shows_its_tables_and_plots(page, report):
    page.goto((report / "report.html").as_uri())
    values = page.locator("#decisions tbody tr").first.locator("td > span").all_inner_texts()
    assert values == ["0.750", "1.000", "0.857", "0.109", "0.083", "1", "1.000", "0.857"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    links = "[...document.links].every(link => document.querySelector(link.hash))"
    assert page.evaluate(links)
    page.click("#users summary")
    assert page.inner_text("#users tbody tr").split() == ["a", "positive", "1", "missed", "missed"]

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate(OVERFLOWING) == 0


def test_markup_in_names_and_writings_stays_text(page, odd_report, odd_names):
    page.goto((odd_report / "report.html").as_uri())
    assert page.locator("script, img[onerror]").count() == 0
    shown = page.locator("#decisions tbody th").all_inner_texts()
    assert shown == [name.replace("\x07", "?") for name in odd_names]
    assert page.inner_text("blockquote") == "</blockquote>{{ 7*7 }} <img src=x onerror=alert(1)>0"
    assert "forbids passing on" in page.inner_text(".notices")
