"""The card, the review page and a blocked report, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from envassay.commands.check import check
from envassay.drafting.documents import update_yaml
from envassay.manifests.signing.signers import load_key
from envassay.pipeline.project import open_project
from envassay.release.review import decide
from tests.support.short_project import run_in_process

MARKUP = '<img src="http://127.0.0.1:9/x" onerror="document.title=1"><b>bold</b>'


@pytest.fixture
def show():
    """Opens a file, and checks what holds for every page."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the path")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])

        def open_page(path):
            # The page's own policy would hide a request or a script that escaping had let through.
            page = browser.new_page(bypass_csp=True, viewport={"width": 1000, "height": 900})
            asked = []
            page.on("request", lambda request: asked.append(request.url))
            page.goto(path.as_uri())
            assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
            assert "<script>alert(1)</script>" in page.inner_text("h1")
            assert page.locator("script, b, iframe, link").count() == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            return page

        yield open_page


def test_the_review_page_and_then_the_card(ran, key, show):
    update_yaml(ran / "request.yaml", {"intended_use": MARKUP, "out_of_scope": [MARKUP]})
    run_in_process(ran)
    review = show(ran / "out/reports/run.html")
    headings = review.locator("h2").all_inner_texts()
    assert headings[:2] == ["To decide", "Changes since the last release"]
    assert {"Reward report", "Proxy audit", "Gates"} < set(headings) and review.inner_text("body").count(MARKUP) == 2

    decide(ran, load_key(key), "approve", MARKUP)
    (path,) = ran.glob("out/releases/*/cards/environment-card.html")
    card = show(path)
    assert card.inner_text("p").startswith("Approved by") and card.inner_text("body").count(MARKUP) == 3
    first = ["Intended use", "Out of scope", "Not checked", "Loosened thresholds", "Scene", "Runtime identity"]
    assert card.locator("h2").all_inner_texts()[:6] == first
    links = [link.get_attribute("href") for link in card.locator("a").all()]
    assert len(links) > 20 and all((path.parent / link).is_file() for link in links)
    card.emulate_media(media="print")
    card.set_viewport_size({"width": 718, "height": 1000})  # A4 within margins of 10 mm
    assert card.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_blocked_report(ran, show):
    update_yaml(ran / "request.yaml", {"thresholds.max_term_share": 0})
    report = show(ran / check(open_project(ran)).report)
    assert report.inner_text("p").startswith("Blocked") and "reward-audit" in report.inner_text("h3")
