"""The review page, in a real browser and against its real server."""

import json
import shutil
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import mmintent
from mmintent.store.corpus import open_corpus
from mmintent.store.corrections import Corrections
from tests.reviewing import now, prepare_shop, serving, shop_rows

expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium or Chrome on the PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as found,
    ):
        yield found


@pytest.fixture
def open_page(browser):
    """A function that opens a tab. No tab may meet an error, or ask any other address."""
    faults, context = [], browser.new_context()

    def at(address):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address)
        expect(page.locator("#text")).not_to_be_empty()
        return page

    yield at
    context.close()
    assert not faults


def reviewing(encoder, name="own", **options):
    """The texts are read here, where torch is loaded, so that the server starts at once."""
    mmintent.review(name, sheet="warm.csv", encoder=encoder, **options)
    return serving(
        "review", name, "--encoder", encoder, *(f"--{k}={v}" for k, v in options.items())
    )


def find(page, text):
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.type(text)
    expect(page.locator("#list li span")).to_have_text([text])
    page.keyboard.press("Enter")


def test_keys_decide_rows_and_each_is_on_disk_at_once(open_page, encoder):
    prepare_shop()
    with reviewing(encoder) as (address, process):
        page = open_page(address)
        first = [page.locator("#list li span").nth(n).inner_text() for n in range(4)]
        for key in ("d", "Enter", "d", "z"):
            page.keyboard.press(key)
        expect(page.locator("#toast")).to_have_text("Undone.")
        expect(page.locator("#text")).to_have_text(first[2])
        expect(page.locator("#tab-real")).to_contain_text("2 / 150")
        find(page, shop_rows()[50][1])
        expect(page.locator("#neighbours li")).to_have_count(5)
        page.keyboard.press("2")
        expect(page.locator("#status")).to_have_text("relabelled by a person")
        label = page.locator("#label").inner_text()
        page.keyboard.press("e")
        page.locator("#editor").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator("#text")).to_have_text(MARKUP)
        process.kill()
        process.wait()
        page.keyboard.press("d")
        expect(page.locator("#toast")).to_contain_text("Not saved")
    assert [text in dict(now().values()) for text in first] == [False, True, True, True]
    assert now()["r50"] == (MARKUP, label) and label != "blue"


def test_a_key_after_an_edit_counts_though_the_server_is_slow(open_page, encoder):
    prepare_shop()
    with reviewing(encoder) as (address, _):
        page, held = open_page(address), []
        find(page, shop_rows()[50][1])
        page.route("**/api/decide", lambda route: route.continue_() if held else held.append(route))
        page.keyboard.press("e")
        page.locator("#editor").fill("reworded")
        page.keyboard.press("Enter")
        while not held:
            page.wait_for_timeout(10)
        page.keyboard.press("d")
        held[0].continue_()
        expect(page.locator("#status")).to_contain_text("dropped")
    assert "r50" not in now()


def test_an_edit_that_cannot_be_saved_stays_in_the_editor(open_page, encoder):
    prepare_shop()
    with reviewing(encoder) as (address, process):
        page = open_page(address)
        page.keyboard.press("e")
        page.locator("#editor").fill("reworded")
        process.kill()
        process.wait()
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("Not saved")
        expect(page.locator("#editor")).to_be_focused()
        expect(page.locator("#editor")).to_have_value("reworded")


def test_two_tabs_and_a_prepare_lose_nothing(open_page, encoder):
    prepare_shop()
    with reviewing(encoder) as (address, _):
        one, other = open_page(address), open_page(address)
        for page in (one, other):
            find(page, shop_rows()[130][1])
        one.keyboard.press("l")
        one.locator("#picker-text").fill("re")
        expect(one.locator("#picker-options button")).to_have_text(
            ["green", "red", "New intent “re”"]
        )
        expect(one.locator("#likely")).to_be_hidden()
        for key in ("ArrowDown", "Enter"):
            one.keyboard.press(key)
        expect(one.locator("#label")).to_have_text("red")
        other.keyboard.press("Enter")
        expect(other.locator("#toast")).to_contain_text("changed elsewhere")
        expect(other.locator("#label")).to_have_text("red")
        find(one, shop_rows()[104][1])
        prepare_shop([row for row in shop_rows() if row[0] != "r9"])
        one.keyboard.press("d")
        expect(one.locator("#tab-real")).to_contain_text("2 / 149")
    assert now()["r130"][1] == "red" and not {"r104", "r9"} & now().keys()


def test_a_pile_is_labelled_and_intents_are_made_merged_and_renamed(open_page, encoder):
    prepare_shop()
    Path("pile.txt").write_text("".join(f"gold gold {n}\n" for n in range(80)), encoding="utf-8")
    with reviewing(encoder, unlabelled="pile.txt") as (address, _):
        page = open_page(address)

        def choose(typed):
            page.locator("#picker-text").fill(typed)
            page.keyboard.press("Enter")

        page.keyboard.press("l")
        choose(MARKUP)
        for _ in range(69):
            page.keyboard.press("Enter")
        expect(page.locator("#tab-unlabelled")).to_contain_text("70 / 80")
        page.click("#tab-intents")
        for old, new in (("green", "red"), ("blue", "navy")):
            page.locator("#sizes li", has_text=old).get_by_text("Rename").click()
            choose(new)
            expect(page.locator("#sizes li", has_text=old)).to_have_count(0)
        assert open_corpus("own").labels.names == ("navy", "red", MARKUP)
        assert mmintent.load("own")["test"].features["label"].names == ["navy", "red", MARKUP]
        page.keyboard.press("z")
        expect(page.locator("#sizes li", has_text="blue")).to_have_count(1)
    done = prepare_shop()
    assert done.labels.names == ("blue", "red", MARKUP) and done.corrections["added train"] == 70
    assert len(Corrections("own").entries) == 73


def test_a_clip_plays_and_no_other_file_or_site_is_served(open_page, encoder):
    mmintent.prepare("sample")
    Path("secret.txt").write_text("secret", encoding="utf-8")
    rows = "text,audio,dialogue_id,turn\nhello,a.wav,d,1\nand then,secret.txt,d,2\n"
    Path("pile.csv").write_text(rows, encoding="utf-8")
    with reviewing(encoder, "sample", unlabelled="pile.csv") as (address, _):
        page = open_page(address)
        find(page, "and then")
        expect(page.locator("#turns")).to_have_text("hello")
        expect(page.locator("#clips")).to_contain_text("missing")
        page.locator("#search").fill("")
        page.click("#tab-real")
        expect(page.locator("video")).to_have_js_property("readyState", 4)

        def status(path, body=None, **headers):
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            try:
                return urllib.request.urlopen(
                    urllib.request.Request(address + path, body, named)
                ).status
            except urllib.error.HTTPError as error:
                return error.code

        clip, undo = "/clip?queue=real&id=s001&modality=", json.dumps({}).encode()
        assert status("/api/rows?queue=real") == 200
        assert status(clip + "video", Range="bytes=0-9") == 206
        assert status(clip + "text") == status("/../pile.csv") == status("/review_app.py") == 404
        assert status("/clip?queue=real&id=../secret.txt&modality=video") == 409
        assert status("/api/state", Host="elsewhere.invalid") == 403
        assert status(clip + "video", Sec_Fetch_Site="cross-site") == 403
        assert status("/api/undo", undo, Content_Type="application/json", Origin="null") == 403
        assert status("/api/undo", undo, Content_Type="text/plain") == 400
        assert address.startswith("http://127.0.0.1:")
