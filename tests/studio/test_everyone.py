"""Languages, themes, phones and screen readers."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
DESK = {"viewport": {"width": 1280, "height": 800}}


@pytest.mark.parametrize(
    ("screen", "theme", "locale"),
    [(DESK, "light", "tr"), (DESK, "dark", "en"), (PHONE, "light", "en"), (PHONE, "dark", "tr")],
)
def test_each_view_passes_axe_and_fits_the_screen(visit, screen, theme, locale):
    studio = visit(color_scheme=theme, locale=locale, reduced_motion="reduce", **screen).ready()
    page = studio.page

    def check():
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth") == screen["viewport"]["width"]

    expect(page.locator("#readings li").first).to_be_visible()
    check()
    studio.listen()
    page.click("#play")
    page.click("#download")
    check()
    page.keyboard.press("Escape")
    page.locator("#readings button").first.click()
    check()
    page.keyboard.press("Enter")
    expect(page.locator("#own")).to_be_visible()
    studio.drop("a.png", b"\x01\x02")
    expect(page.locator("#notice")).to_be_visible()
    check()


def test_on_a_phone_a_tap_seeks_and_the_text_follows_the_voice(visit):
    studio = visit(**PHONE).ready()
    studio.listen("Bir.\nİki.\nBaşlıyoruz.\nÜç\n\n\n\nSonuncusu da geldi, haydi artık yola çıkalım.")
    box = studio.box_of("Başlıyoruz")
    studio.page.touchscreen.tap(box["x"] + 10, box["y"] + 10)
    studio.expect_lit("Başlıyoruz")
    studio.expect_lit("Sonuncusu")
    studio.page.tap("#play")
    expect(studio.page.locator("#marker div")).to_be_in_viewport(ratio=0.9)
    assert studio.page.evaluate("scrollY") == 0


def test_on_a_phone_held_sideways_the_dialog_stays_on_the_screen(visit):
    page = visit(**PHONE | {"viewport": {"width": 740, "height": 360}}).ready().page
    page.locator("#readings button").first.tap()
    box = page.locator("dialog[open]").bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] < 360


def test_language_and_theme_follow_the_browser_until_they_are_chosen(visit):
    studio = visit(locale="tr-TR", color_scheme="dark").ready()
    page, root = studio.page, studio.page.locator("html")
    expect(root).to_have_attribute("lang", "tr")
    dark = root.evaluate("root => getComputedStyle(root).backgroundColor")
    studio.press("Koyu görünüm")
    studio.press("English")
    page.reload()
    expect(root).to_have_attribute("lang", "en")
    expect(page.get_by_role("heading", name="How it will be read")).to_be_visible()
    expect(page.get_by_role("button", name="Dark theme", pressed=False)).to_be_visible()
    expect(root).not_to_have_css("background-color", dark)
    assert "undefined" not in page.content()
