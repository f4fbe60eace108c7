"""The teaching page in headless Chromium, against the real daemon."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from lsne_bench.serving import PATIENCE_S, serving

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=1000 * PATIENCE_S)

ODD = "<b>a/b#+</b>"


@pytest.fixture(scope="module")
def browser(need):
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=need("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A phone-sized page that may raise no error and load nothing from elsewhere."""
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page, errors, urls = context.new_page(), [], []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in urls)


def press(page, name):
    """By keyboard."""
    page.get_by_role("button", name=name, exact=True).press("Enter")


def upload(page, button, files):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])


def test_teach_correct_rename_forget_and_undo(page, tmp_path, mug_clip):
    with serving(tmp_path / "memory.npz", "--source", mug_clip) as daemon:
        page.goto(daemon.link)
        expect(page.locator("#picture canvas")).to_be_visible()
        assert "token" not in page.url

        page.get_by_label("What is it called?").fill(ODD)
        page.keyboard.press("Enter")
        expect(page.locator("#guide-message")).to_contain_text("Clear the view")
        page.keyboard.press("Escape")
        daemon.wait_for(type="teaching", phase="ended")
        assert daemon.http.get("/v1/classes").json() == []

        press(page, "Teach")
        expect(page.locator("#report-title")).to_have_text(f"Learned “{ODD}”")
        expect(page.locator("#cutouts img").first).to_have_js_property("complete", True)
        daemon.wait_for(type="appeared", label=ODD)
        expect(page.locator("#picture .box").first).to_have_text(ODD)
        expect(page.locator("#taught .name")).to_have_text(ODD)
        assert page.locator("b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.get_by_role("button", name="That’s wrong").first.press("Enter")
        expect(page.locator("dialog canvas")).to_be_visible()
        press(page, "Correct it")
        expect(page.locator("#toast")).to_contain_text("Noted")

        press(page, f"Rename {ODD}")
        page.keyboard.type("mug\n")
        press(page, "Forget mug")
        press(page, "Forget")
        expect(page.locator("#taught li")).to_have_count(0)
        press(page, "Undo last change")
        expect(page.locator("#taught .name")).to_have_text("mug")
    expect(page.locator("#health")).to_have_text("Offline")
    expect(page.locator("#picture")).to_be_hidden()


def test_signing_in_photos_a_parent_and_an_import_that_clashes(page, server, photos):
    page.goto(server.address)
    page.get_by_label("Link or token").fill("guess")
    press(page, "Open")
    expect(page.locator("#login-error")).to_contain_text("token is wrong")
    page.get_by_label("Link or token").fill(server.link)
    press(page, "Open")

    page.get_by_label("What is it called?").fill("toy")
    upload(page, "Teach", {"duck.jpg": photos("duck", 1)[0], "notes.txt": b"words"})
    expect(page.locator("#report-advice")).to_contain_text("notes.txt")
    page.get_by_label("What is it called?").fill("ball")
    page.get_by_label("A kind of").select_option("toy")
    upload(page, "Teach", {"ball.jpg": photos("ball", 1)[0]})
    expect(page.locator("#taught")).to_contain_text("1 frame · a kind of toy")
    upload(page, "Try a photo", {"ball.jpg": photos("ball", 1)[0]})
    expect(page.locator("#in-view")).to_contain_text("ball")

    with page.expect_download() as download:
        press(page, "Export classes")
    upload(page, "Import…", {"classes.npz": download.value.path().read_bytes()})
    expect(page.locator("#dialog-text")).to_contain_text("ball")
    press(page, "Merge")
    expect(page.locator("#taught")).to_contain_text("2 frames · a kind of toy")


def test_another_site_in_the_same_browser_gets_nothing(page, server, tmp_path):
    page.goto(server.link)
    expect(page.locator("#health")).to_have_text("No camera")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    before = server.memory.read_bytes() if server.memory.exists() else None
    outcomes = page.evaluate(
        """async (daemon) => [sessionStorage.length, ...await Promise.all([
            fetch(daemon + "v1/status", {credentials: "include"}),
            fetch(daemon + "v1/undo", {method: "POST", mode: "no-cors", credentials: "include"}),
        ].map((request) => request.then(() => "answered", () => "blocked")))]""",
        server.address,
    )
    assert outcomes == [0, "blocked", "blocked"]
    assert (server.memory.read_bytes() if server.memory.exists() else None) == before
