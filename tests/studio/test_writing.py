"""Text, files, readings and corrections."""

import pytest
import soundfile
from playwright.sync_api import expect

from avaz.files import load_lexicon
from tests.studio.driver import assert_same_sound

PROSE = "Iğdır'da “çığ” düştü…\nŞoför İsmail öğleyin 3 ÇÖĞÜŞ gördü."


def test_readings_show_what_is_not_read_as_written(studio):
    studio.page.fill("#text", "😊 Saat 14:30'da 5 kg elma. Evet, 14:30'da.")
    expect(studio.page.locator("#readings i")).to_have_text(["on dört otuzda", "beş kilogram"])
    studio.page.fill("#text", "😊 3. katta 3 oda")
    expect(studio.page.locator("#readings li")).to_have_text(["3. üçüncü", "3 üç"])
    studio.page.fill("#text", "Işık söndü.")
    expect(studio.page.locator("#readings-note")).to_have_text("Everything will be read as it is written.")


def test_a_correction_is_spoken_kept_saved_and_removed(studio, tts):
    page, text = studio.page, "Acme'den 2 paket geldi."
    page.fill("#text", text)
    studio.correct("Acme", "ekmi")
    expect(page.locator("#readings i").first).to_have_text("ekmiden")
    page.get_by_role("button", name="2 iki").click()
    expect(page.get_by_label("Spoken")).to_be_focused()
    page.keyboard.type("bir çift\n")
    expect(page.locator("#corrections li")).to_have_count(2)

    page.reload()
    expect(page.locator("#text")).to_have_value(text)
    saved = studio.download("Save lexicon").path()
    assert load_lexicon(saved).entries == {"Acme": "ekmi", "2": "bir çift"}
    assert saved.read_text("utf-8") == load_lexicon(saved).dumps()
    heard = soundfile.read(studio.download("WAV").path(), dtype="float32")[0]
    assert_same_sound(heard, tts.say(text, seed=0, lexicon=saved).audio)

    page.locator("#corrections").get_by_role("button", name="Acme").click()
    studio.press("Remove")
    expect(page.locator("#corrections li")).to_have_text(["2 bir çift"])


def test_tabs_do_not_overwrite_each_others_corrections(studio):
    other = studio.page.context.new_page()
    other.goto(studio.page.url)
    expect(other.locator("#readings li").first).to_be_visible()
    studio.correct("Acme", "ekmi")
    expect(other.locator("#corrections li")).to_have_text(["Acme ekmi"])


def test_a_correction_that_avaz_refuses_is_not_kept(studio):
    studio.correct("Acme", "?!")
    expect(studio.page.locator("#correction-error")).to_contain_text("no word")
    studio.press("Cancel")
    expect(studio.page.locator("#own")).to_be_hidden()


def test_files_read_the_same_in_every_turkish_encoding(studio):
    field = studio.page.locator("#text")
    field.fill("Taslak")
    saved = [PROSE.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1254")]
    for data in [*saved, ("\ufeff" + PROSE).encode("utf-16-be"), PROSE.replace("\n", "\r\n").encode("cp1254")]:
        studio.drop("öykü.txt", data)
        expect(field).to_have_value(PROSE)
        studio.press("Undo")
        expect(field).to_have_value("Taslak")
    studio.page.set_input_files("#file", {"name": "a.md", "mimeType": "text/markdown", "buffer": saved[-1]})
    expect(field).to_have_value(PROSE)


def test_other_files_are_refused_and_leave_the_text(studio):
    studio.page.fill("#text", "Taslak")
    refused = {
        "a.docx": (b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x00\x00!\x00", "a.docx is not a text file"),
        "b.png": (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01", "b.png is not a text file"),
        "c.pdf": (b"%PDF-1.7\n1 0 obj\n" * 20_000, "c.pdf is not a text file"),
        "d.txt": (("a" + "ğ" * 200_000).encode(), "too long"),
        "e.txt": (("😊" * 100_000).encode("utf-16"), "too long"),
    }
    for name, (data, reason) in refused.items():
        studio.drop(name, data)
        studio.expect_notice(reason)
        expect(studio.page.locator("#text")).to_have_value("Taslak")
        studio.press("Close")


@pytest.mark.parametrize(
    ("text", "reason"), [(" \n", "nothing to say"), ("😊 …", "nothing to say"), ("a " * 25_001, "50,000")], ids=range(3)
)
def test_a_text_that_cannot_be_spoken_says_why(studio, text, reason):
    studio.page.fill("#text", text)
    studio.press("Listen")
    studio.expect_notice(reason)
    studio.wait("idle")
    expect(studio.page.locator("#text")).to_be_visible()


def test_text_stays_text(studio):
    page, markup = studio.page, "<u>5</u> <b id=kalın>söz</b> &amp; $& son"
    studio.drop("<u>$&.txt", markup.encode())
    studio.expect_notice("Opened <u>$&.txt.")
    studio.correct("<u>söz", "<u>laf</u>")
    expect(page.locator("#corrections li")).to_have_text(["<u>söz <u>laf</u>"])
    studio.listen()
    assert page.locator("#passages").text_content() == markup
    assert page.locator("u, b").count() == 0
