"""The card, the review page, a blocked report, replays and the index, in headless Chromium."""

import io
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from envassay.commands.check import check
from envassay.commands.run import run
from envassay.drafting.documents import update_yaml
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.inputs.reading import read_json
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess
from tests.conftest import copy_of
from tests.support.browser import check_layout, first_screen, opened
from tests.support.short_project import forget, run_in_process

MARKUP = '<img src="http://127.0.0.1:9/x" onerror="document.title=1"><b>bold</b>'
CARD = "cards/environment-card.html"


def type_into(command, *answers):
    """Paste a command into a shell on a terminal, and answer its questions."""
    ours, theirs = pty.openpty()
    os.write(ours, "".join(f"{answer}\n" for answer in answers).encode())
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(command, shell=True, stdin=theirs, capture_output=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr


def pixels(locator):
    return np.array(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), float)


def test_the_first_screen_of_a_card_has_what_a_reviewer_needs(released, browser):
    figures = read_json(released / "records/Evaluation.json", Evaluation)
    with opened(browser, released / CARD) as card:
        shown = first_screen(card)
        assert "<script>alert(1)</script>" in shown and "Approved by reviewer@example.com" in shown
        assert "picks up the" in shown and f"{figures.overall.successes} of {figures.overall.episodes}" in shown
        assert "Worst seed" in shown and "Worst variant" in shown
        assert f"At most {figures.any_violation.upper_bound:.2%}" in shown
        assert "Example values, not measurements: mass" in shown and "min_seeds is 2 in place of 5" in shown
        assert "Not assessed" in shown and not re.search(r"[0-9a-f]{12}|IQM", shown)
        # The picture has the red block in it.
        red, green, blue = pixels(card.locator(".summary img")).T
        assert (red > 1.8 * np.maximum(green, blue)).sum() > 30

        assert card.locator("nav a").all_inner_texts() == card.locator("h2").all_inner_texts()
        assert card.locator("#evaluation .chart polyline").count() == 2
        assert card.locator("#evaluation .rates").count() == 1 + len(figures.by_axis)
        assert card.locator("#failed-episodes .gallery img").count() == 4
        assert "an example value" in card.locator("#randomisation tr", has_text="mass").first.inner_text()
        sentences = " ".join(card.locator("section p, section li").all_inner_texts()).replace("[a]", "")
        assert not re.search(r"[{}\[\]]|\(\d[^)]*, \d[^)]*\)", sentences)


@pytest.mark.parametrize("page", [CARD, "../../index.html", "../../reports/run.html"])
def test_the_pages_of_a_release_fit_a_desktop_paper_and_a_phone(released, browser, page):
    check_layout(browser, (released / page).resolve())


@pytest.mark.long
def test_the_review_page_gives_commands_that_work_as_they_are(waiting, key, browser, tmp_path):
    ran = copy_of(waiting[0], tmp_path / "it's my project")
    update_yaml(ran / "request.yaml", {"intended_use": MARKUP, "out_of_scope": [MARKUP]})
    run_in_process(ran)
    page = ran / "out/reports/run.html"
    check_layout(browser, page)
    with opened(browser, page, permissions=["clipboard-read", "clipboard-write"]) as review:
        assert review.locator("h2").all_inner_texts()[:2] == ["To decide", "Changes since the last release"]
        assert review.inner_text("body").count(MARKUP) == 2
        questions = review.locator(".question").all()
        assert len(questions) > 5
        assert all(each.locator(".figure").inner_text() and each.locator("a").count() == 1 for each in questions)
        review.locator(".command button").last.click()
        review.get_by_text("Copied").wait_for()
        reject = review.evaluate("navigator.clipboard.readText()")
    with opened(browser, ran / "out/index.html") as index:
        assert index.inner_text(".banner").startswith("Awaiting review")

    type_into(reject, key, MARKUP)
    with opened(browser, page) as review:
        assert review.inner_text(".banner").startswith("Rejected by reviewer@example.com")
        assert review.inner_text(".banner").endswith(MARKUP)
        overrule = review.locator(".command code").first.inner_text()
    type_into(overrule, key, "measured again")
    with opened(browser, page) as review:
        card = page.parent / review.get_attribute(".banner a", "href")
    assert card.name == "environment-card.html" and "measured again" in card.read_text()


def test_a_decision_without_a_terminal_needs_its_key(ran, envassay):
    done = subprocess.run(
        [sys.executable, "-m", "envassay", "approve", ran], stdin=subprocess.DEVNULL, capture_output=True
    )
    assert done.returncode == 2 and b"--key" in done.stderr


def test_the_review_page_stays_unless_there_is_work_to_do(ran, monkeypatch):
    page = ran / "out/reports/run.html"
    seen = []
    monkeypatch.setattr("envassay.commands.run.write_fitness", lambda _: seen.append(page.read_text()))
    run_in_process(ran)
    assert "Awaiting review" in seen[0]

    forget(ran, "card")
    run(open_project(ran), (), lambda _, body: (seen.append(page.read_text()), body(InProcess())))
    assert "has not finished" in seen[1] and "envassay approve" not in seen[1]
    assert "Awaiting review" in page.read_text()


@pytest.mark.long
def test_the_index_tells_what_is_blocked_and_stale(after_release, browser):
    update_yaml(after_release / "request.yaml", {"thresholds.max_term_share": 0})
    report = after_release / check(open_project(after_release)).report
    check_layout(browser, report)
    with opened(browser, after_release / "out/index.html") as index:
        blocked, stale = index.locator(".banner").all_inner_texts()
        assert blocked.startswith("Blocked. reward-audit") and "is stale" in stale and "max_term_share" in stale
        assert index.locator("#releases a").count() == 1 and index.locator("#results-over-time .dot").count() == 2


@pytest.mark.long
def test_a_blocked_report_opens_with_the_cause_the_fix_and_the_replay(blocked, browser):
    report = Path(blocked[1]["report"])
    check_layout(browser, report)
    with opened(browser, report) as page:
        page.wait_for_selector("canvas")
        shown = first_screen(page)
        assert "Blocked by reward-audit" in shown and "The term '<b>high</b>' pays it" in shown and "Fix:" in shown
        assert page.locator("canvas").first.bounding_box()["y"] < 400
        assert not page.locator("#collision-fidelity img").first.is_visible()


@pytest.mark.long
def test_a_replay_plays_pauses_scrubs_and_orbits(blocked, browser):
    with opened(browser, Path(blocked[1]["report"]), viewport={"width": 900, "height": 1200}) as page:
        page.wait_for_selector("canvas")
        slider = page.get_by_role("slider")
        exploit = page.locator("canvas").first
        at_the_start = pixels(exploit)
        assert slider.input_value() == "0" and at_the_start.std() > 10

        page.get_by_role("button", name="Play").click()
        page.wait_for_function("() => document.querySelector('input').value > 0")
        page.get_by_role("button", name="Pause").click()
        paused = slider.input_value()
        page.wait_for_timeout(300)
        assert slider.input_value() == paused

        slider.fill(slider.get_attribute("max"))
        at_the_end = pixels(exploit)
        assert np.abs(at_the_end - at_the_start).mean() > 0.5
        cheat, reference = map(float, page.locator(".track.tall output").all_inner_texts())
        limits = [finding["measured"] for gate in blocked[1]["gates"] for finding in gate["findings"]]
        assert reference < cheat <= max(limits)
        # The scene is the one that the still picture shows, which another renderer drew.
        poster = Image.open(next((blocked[0] / "out/store/objects").glob(poster_digest(page)))).convert("RGB")
        still = np.array(poster.crop((0, 0, poster.width // 2, poster.height)).resize(at_the_end.shape[1::-1]), float)
        assert np.abs(still - at_the_end).mean() < 3

        plot = page.locator(".track .area").first
        plot.click(position={"x": plot.bounding_box()["width"] / 2, "y": 10})
        assert int(slider.input_value()) == pytest.approx(int(slider.get_attribute("max")) / 2, abs=1)

        before = pixels(exploit)
        exploit.drag_to(exploit, source_position={"x": 50, "y": 50}, target_position={"x": 200, "y": 70})
        assert np.abs(pixels(exploit) - before).mean() > 2


def poster_digest(page):
    return page.evaluate("JSON.parse(document.querySelector('.replay').dataset.film).set.poster")


@pytest.mark.slow
def test_a_replay_marks_where_a_limit_trips(blocked, envassay, browser, tmp_path):
    folder = copy_of(blocked[0], tmp_path / "copy")
    listed = envassay("replay", folder, "--list", "--json").json["episodes"]
    policy = next(name for name, outcomes in listed.items() if outcomes[0] == "failure")
    path = Path(envassay("replay", folder, policy, "--json", MUJOCO_GL="disable").json["report"])
    check_layout(browser, path)
    with opened(browser, path) as page:
        page.wait_for_selector("canvas")
        mark = page.inner_text(".mark span")
        alarm = page.locator(".canvases output").first
        assert mark.endswith("trips") and alarm.inner_text() == ""
        page.get_by_role("slider").fill(page.get_by_role("slider").get_attribute("max"))
        assert mark.removesuffix(" trips") in alarm.inner_text()


@pytest.mark.long
def test_without_webgl_a_replay_keeps_its_picture_and_its_plots(blocked, browser):
    with opened(browser, Path(blocked[1]["report"]), viewport={"width": 1280, "height": 100}) as page:
        page.evaluate("HTMLCanvasElement.prototype.getContext = () => null")
        page.locator(".replay").scroll_into_view_if_needed()
        page.get_by_role("slider").fill("20")
        assert page.locator(".poster").is_visible() and page.locator("canvas").count() == 0
        assert float(page.locator(".track.tall output").first.inner_text()) > 0
