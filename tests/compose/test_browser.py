"""The site in Chromium, opened from a folder."""

import shutil

import pytest

from clawback.batch import BatchOptions
from clawback.core.actions import walk
from clawback.core.decisions import Attempt
from clawback.jobs.report import report

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=30_000)
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

HOSTILE = '</script><img src="x" onerror="alert(2)">'
NAMES = ("flat_ep1_tv", "flat_ep3_toilet", "flat_ep4_bed", "flat_ep8_bed")


@pytest.fixture(scope="session")
def sites(once, imported, recorded, rewrite, humanclaw, fixture_assets):
    """`runs` has two runs, of which B never stops in flat_ep8. `video` has videos and images."""

    def build(folder):
        for name in NAMES:
            a = imported(name)
            shutil.copytree(a.path, folder / "a" / name / "rollout_00" / "rollout.zarr")
            agent = a.header.agent.model_copy(update={"kind": "model", "name": HOSTILE})
            calls = [(Attempt(step=0, stage="planner", reply=HOSTILE, error=f"bad {n}"), HOSTILE) for n in range(3)]
            changes = {"header": a.header.model_copy(update={"agent": agent}), "calls": calls}
            if name == "flat_ep8_bed":
                last = a.decisions[-1].model_copy(update={"action": walk()})
                changes |= {"decisions": (*a.decisions[:-1], last), "end_reason": "step_limit"}
            rewrite(a, folder / "b" / name / "rollout_00", **changes)
        alone = BatchOptions(workers=1)
        report([folder / "a", folder / "b"], folder / "built", videos=False, batch=alone)
        (folder / "built").rename(folder / "runs")
        report([recorded.path, humanclaw / "rollouts" / NAMES[0]], folder / "video", assets=fixture_assets, batch=alone)

    return once("compose-sites", build)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=CHROMIUM)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser, sites):
    """Fails the test on any console error, dialog, or request for something outside the site."""
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith((sites.as_uri(), "data:")) or trouble.append(r.url))
    yield page
    page.close()
    assert not trouble


def episode_url(site, name):
    return next(site.glob(f"episodes/{name}*/index.html")).as_uri()


def shown(page):
    return [name.split()[0] for name in page.locator("#table tbody th").all_inner_texts()]


def video_frames(page):
    page.wait_for_function("() => [ego, exo].every((video) => video.readyState >= 2 && !video.seeking)")
    return page.evaluate("[ego, exo].map((video) => Math.floor(video.currentTime * 30))")


def test_filtering_sorting_and_links_from_numbers(page, sites):
    page.goto((sites / "runs" / "index.html").as_uri())
    expect(page.locator("#count")).to_have_text("8 of 8 episodes")
    page.get_by_label("Search").fill("BED")
    assert shown(page) == ["flat_ep4_bed"] * 2 + ["flat_ep8_bed"] * 2
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#count")).to_have_text("8 of 8 episodes")
    page.get_by_role("button", name="Steps").press("Enter")
    assert shown(page)[::2] == ["flat_ep3_toilet", "flat_ep4_bed", "flat_ep8_bed", "flat_ep1_tv"]
    page.get_by_role("button", name="Steps").click()
    page.reload()
    assert shown(page)[0] == "flat_ep1_tv"

    cell = page.locator("[data-metric=interact_sr]").first
    assert cell.inner_text().split() == ["33.3", "n", "=", "3"]
    cell.get_by_role("link").click()
    expect(page.locator("#count")).to_have_text("2 of 8 episodes")
    assert shown(page) == ["flat_ep3_toilet", "flat_ep4_bed"]
    page.locator(".chart").last.get_by_role("link", name="step limit").click()
    expect(page.locator("#count")).to_have_text("1 of 8 episodes")
    page.locator("#table tbody a").click()
    expect(page.locator("h1")).to_have_text("Find the bed, go to it and sit on it.")


def test_flipped_episodes_stand_side_by_side(page, sites):
    page.goto((sites / "runs" / "index.html").as_uri())
    expect(page.locator(".flip h4")).to_contain_text(["flat_ep8_bed"])
    a, b = (link.bounding_box() for link in page.locator(".flip a").all())
    assert a["y"] == b["y"] and a["x"] < b["x"]
    page.locator(".flip a").last.click()
    expect(page.locator(".top .badge").first).to_contain_text("step limit")
    expect(page.locator(".attempt p")).to_have_text(["bad 0", "bad 1", "bad 2"])
    page.get_by_text("Reply").first.click()
    expect(page.locator("details[open] pre")).to_have_text(HOSTILE)


def test_model_text_is_shown_and_does_not_run(page, sites):
    for folder in (sites / "runs").glob("episodes/flat_ep4*"):
        page.goto((folder / "index.html").as_uri() + "#step-3")
        expect(page.locator("#fields dd").first).to_contain_text(r"左侧是墙 {\b1} <script>alert(1)</script> =1+1 😀")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#fields dt")).to_have_text("Planner call failed")


def test_events_keys_and_links_seek_both_videos_and_the_map(page, sites):
    page.goto(episode_url(sites / "video", "flat_ep1") + "#step-22")
    expect(page.locator("#verdict")).to_contain_text("Verifier: replaced")
    assert video_frames(page) == [315, 315]
    before = page.locator("#walker").bounding_box()
    page.keyboard.press("ArrowRight")
    assert video_frames(page) == [330, 330] and page.url.endswith("#step-23")
    event = page.locator("#events button", has_text="touched").first
    event.click()
    moment = int(event.get_attribute("data-moment"))
    assert 75 < moment <= 90 and video_frames(page) == [moment, moment]
    expect(page.locator("#heading")).to_have_text("Step 6 of 36")
    assert page.locator("#walker").bounding_box()["x"] < before["x"] - 20
    page.locator("#steps a").nth(34).click()
    expect(page.locator("#heading")).to_have_text("Step 35 of 36")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#heading")).to_have_text("Step 36 of 36")
    assert video_frames(page) == [525, 525]


def test_the_exact_image_follows_the_decision(page, sites):
    page.goto(episode_url(sites / "video", "home"))
    page.get_by_role("button", name="Next decision").click()
    expect(page.locator("#image")).to_have_attribute("src", "images/step002.png")
    page.wait_for_function("() => image.complete && image.naturalWidth === 448")
    expect(page.locator("#provenance")).to_contain_text("scripted agent")


def test_a_page_without_frames_or_videos_still_works(page, sites):
    page.goto(episode_url(sites / "runs", "flat_ep3"))
    for key in ("ArrowRight", "Space", ".", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#heading")).to_have_text("Step 1 of 1")


def test_phones_need_no_sideways_scrolling_in_either_scheme(page, sites):
    page.set_viewport_size({"width": 360, "height": 740})
    backgrounds = set()
    for scheme, url in (
        ("light", (sites / "runs" / "index.html").as_uri()),
        ("dark", episode_url(sites / "runs", "flat_ep4") + "#step-3"),
        ("dark", episode_url(sites / "video", "home")),
    ):
        page.emulate_media(color_scheme=scheme)
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
