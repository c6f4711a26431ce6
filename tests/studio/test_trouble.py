"""Keys, a busy or lost server, and a browser that stores nothing."""

import json
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from avaz.serve.refusals import overloaded
from tests.serve.running import running_server

KEY = "a/key+of?sixteen>or~more"


def test_a_server_with_a_key_asks_for_it_once_and_its_loss_is_reported(visit):
    with running_server("--max-text", "300", api_key=KEY) as server:
        studio = visit(server.url)
        page = studio.page
        for wrong in ("yanlış", "not-the-key"):
            page.get_by_label("API key").fill(wrong)
            studio.press("Connect")
            expect(page.locator("#key-error")).to_have_text("The server did not accept that key.")
        assert not Axe().run(page).violations_count
        page.get_by_label("API key").fill(KEY)
        studio.press("Connect")
        studio.ready()
        page.reload()
        studio.ready().listen("Merhaba.")
        assert studio.download("WAV").path().read_bytes().startswith(b"RIFF")
        assert KEY not in page.evaluate("JSON.stringify(localStorage)")

        studio.press("Edit")
        page.fill("#text", "😊" * 301)
        expect(page.locator("#count")).to_have_text("301 / 300")
    page.fill("#text", "Orada mısın?")
    page.click("#play")
    studio.expect_notice("There is no connection")
    expect(page.locator("#play")).not_to_have_text("Pause")


def test_a_busy_server_can_be_tried_again(visit):
    refusals = [json.dumps({"type": "error", "id": None, **overloaded().body()})]

    def answer(socket):
        if refusals:
            socket.send(refusals.pop())
        else:
            socket.connect_to_server()

    studio = visit(prepare=lambda page: page.route_web_socket("**/v1/stream", answer)).ready()
    studio.press("Listen")
    studio.expect_notice("The server is busy")
    expect(studio.page.get_by_role("alert").first).to_contain_text("busy")
    studio.press("Try again")
    studio.wait("playing")
    expect(studio.page.locator("#notice")).to_be_hidden()


def test_a_take_that_breaks_off_is_never_downloaded_as_whole(visit):
    def answer(socket):
        socket.send(json.dumps({"type": "words", "words": [{"text": "a", "start": 0, "end": 1, "span": [0, 7]}]}))
        socket.send(bytes(9600))
        socket.on_message(lambda message: '"end"' in message and socket.close())

    studio = visit(prepare=lambda page: page.route_web_socket("**/v1/stream", answer)).ready()
    studio.page.on("download", studio.faults.append)
    studio.press("Download")
    studio.press("SRT")
    studio.expect_notice("There is no connection")


def test_the_page_works_under_a_proxys_path(visit, studio_server):
    base, sockets = f"{studio_server.url}/ses/", []

    def prepare(page):
        page.route(
            "**/*", lambda route: route.fulfill(response=route.fetch(url=route.request.url.replace("/ses/", "/")))
        )
        page.route_web_socket("**/*", lambda socket: sockets.append(urlsplit(socket.url).path) or socket.close())

    studio = visit(base, prepare=prepare).ready()
    studio.press("Listen")
    studio.expect_notice("There is no connection")
    assert sockets == ["/ses/v1/stream"]


def test_without_storage_it_speaks_and_warns_that_corrections_will_be_lost(visit):
    forbid = """for (const name of ["localStorage", "sessionStorage"])
      Object.defineProperty(window, name, {get() { throw new DOMException("", "SecurityError"); }});"""
    studio = visit(prepare=lambda page: page.add_init_script(forbid)).ready()
    studio.correct("Acme", "ekmi")
    studio.expect_notice("could not store")
    studio.listen("Acme")
