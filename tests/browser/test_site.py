"""The studio as a static site, on a host that sets no headers."""

from pathlib import Path

import soundfile
from playwright.sync_api import expect

from avaz.audio import subtitles
from avaz.export.folder import write_folder
from avaz.export.verify import decibels

TEXT = "Saat 14:30'da <img src=x> gelin."


def visit(page, host):
    page.goto(host.url, wait_until="commit")
    page.wait_for_selector("#voice option", state="attached")


def download(page, extension):
    page.click("#download")
    with page.expect_download() as saved:
        page.locator("#downloads button", has_text=extension).click()
    return Path(saved.value.path())


def test_one_visit_gives_threads_and_the_site_then_speaks_offline(page, host, tts):
    requested = []
    page.context.on("request", lambda request: requested.append(request.url))
    visit(page, host)
    assert page.evaluate("crossOriginIsolated")
    assert not {"voice/decoder.onnx", "voice/fp16/sound.onnx"} & set(host.sent)

    host.online = False
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    page.context.set_offline(True)
    visit(page, host)
    assert page.evaluate("crossOriginIsolated")
    page.fill("#text", TEXT)
    page.fill("#seed", "7")
    expect(page.locator("#readings")).to_contain_text("on dört otuzda", timeout=60_000)
    page.click("#play")
    page.wait_for_selector("body[data-state=playing]")

    truth = tts.say(TEXT, seed=7)
    assert decibels(truth.audio, soundfile.read(download(page, "wav"), dtype="float32")[0]) >= 50
    assert download(page, "srt").read_text("utf-8") == subtitles.srt(subtitles.cues(truth.words, TEXT))
    assert page.locator("img").count() == 0
    assert all(url.removeprefix("blob:").startswith(page.evaluate("origin")) for url in requested)


def test_a_page_opened_from_disk_says_how_to_serve_it(page, site, tmp_path):
    write_folder(tmp_path, site)
    page.goto((tmp_path / "index.html").as_uri())
    assert "python -m http.server" in page.inner_text("body")


def test_the_page_names_a_bad_file_and_recovers_without_a_service_worker(new_page, host, site):
    page = new_page(service_workers="block")
    host.files["voice/text.onnx"] = site["voice/text.onnx"][:9]
    page.goto(host.url)
    expect(page.locator("#notice-text")).to_contain_text("text.onnx is cut short", timeout=60_000)
    host.files["voice/text.onnx"] = site["voice/text.onnx"]
    page.click("#notice-action")
    page.wait_for_selector("#voice option", state="attached")
    page.fill("#text", "Evet.")
    page.click("#play")
    page.wait_for_selector("body[data-state=playing]")
