import zipfile

import pytest

from avaz.books.model import Kind
from avaz.books.read import limits, read_book
from avaz.errors import InputError
from avaz.jobs import inputs
from tests.books import editions
from tests.books.novel import AUTHOR, CHAPTERS, SCENE_BREAK, TITLE, novel, sentences


def texts(chapter):
    return [SCENE_BREAK if block.kind is Kind.BREAK else block.text for block in chapter.blocks]


def read_as(tmp_path, name, content, **options):
    (path := tmp_path / name).write_text(content, encoding="utf-8")
    return read_book(path, **options)[0]


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_book(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("edition", editions.EDITIONS)
def test_every_edition_gives_each_sentence_once_and_in_order(edition, seed, tmp_path):
    chapters = novel(12, seed=seed)
    book, notices = read_book(path := edition(tmp_path, chapters))
    assert (book.title, book.author) == (TITLE, "" if path.suffix == ".txt" else AUTHOR)
    assert tuple(chapter.title for chapter in book.chapters) == CHAPTERS
    for chapter, paragraphs in zip(book.chapters, chapters.values(), strict=True):
        assert chapter.blocks[0].kind is Kind.HEADING
        assert " ".join(texts(chapter)) == " ".join([chapter.title, *paragraphs])
        # Print can't always show that a paragraph ended at the foot of a page.
        lost = len(paragraphs) + 1 - len(chapter.blocks)
        assert abs(lost) <= (1 if path.suffix in (".pdf", ".txt") else 0)
    assert notices == ["Paragraphs of notes left out: 3. --notes reads them at the end of their chapter."]


@pytest.mark.parametrize("edition", editions.EDITIONS)
def test_notes_are_read_after_their_chapter_on_request(edition, tmp_path):
    book, notices = read_book(edition(tmp_path, novel(12)), notes=True)
    assert [texts(chapter)[-2:] for chapter in book.chapters] == [[SCENE_BREAK, editions.NOTE]] * 3
    assert not notices


@pytest.mark.parametrize("edition", [editions.epub2, editions.epub3])
def test_an_epub_brings_its_cover(edition, tmp_path):
    assert read_book(edition(tmp_path, novel()))[0].cover == editions.COVER


def test_the_contents_name_the_chapters_and_unlisted_pages_are_kept(tmp_path):
    pages = {"z.xhtml": "<p>Anneme.</p>", "b.xhtml": "<h1>I</h1><p>Bir.</p>", "a.xhtml": "<p>Devam.</p>"}
    pages |= {"resim.xhtml": "<img src='a.png'/>", "c.xhtml": "<p>Son</p><p>İki.</p>"}
    contents = [("b.xhtml#kayıp", "Yol & Ev"), ("resim.xhtml", "Harita"), ("C.XHTML", "Son")]
    book, _ = read_book(editions.write_zip(tmp_path / "a.epub", editions.epub_members(pages, contents)))
    assert [(chapter.title, texts(chapter)) for chapter in book.chapters] == [
        (TITLE, ["Anneme."]),
        ("Yol & Ev", ["I", "Bir.", "Devam."]),
        ("Son", ["Son", "İki."]),
    ]


@pytest.mark.parametrize(
    ("markup", "read"),
    [
        ("Ev 120 m<sup>2</sup>, 10<sup>3</sup> kişi.<sup>4</sup> Bitti<sup>*</sup>.", ["Ev 120 m², 10³ kişi. Bitti."]),
        ("Yıl 1923<sup>2</sup> idi, Ali'm<sup>3</sup>.", ["Yıl 1923 idi, Ali'm."]),
        ("Bak: <a href='#b'>3</a>. bölüm<a href='#n'>7</a> ve <a href='#b'>bu</a>.", ["Bak: 3. bölüm ve bu."]),
        ("<b>S</b>abah<br>oldu.<br><br>Gitti.", ["Sabah oldu.", "Gitti."]),
        ("<table><tr><td>Ad<td>Yaş<tr><td>Ali<td>7</table>", ["Ad, Yaş", "Ali, 7"]),
        ("<h1 class=pagebreak>Yol</h1><p hidden>Gizli<p class=pagebreak>Uzun bir yol.", ["Yol", "Uzun bir yol."]),
        ("<h1>Bölüm 1<br>Yol</h1>Başladı<span class=footnote>Not.</span> bile.", ["Bölüm 1: Yol", "Başladı bile."]),
        ("<div>" * 500 + "Derin.", ["Derin."]),
    ],
)
def test_html(markup, read, tmp_path):
    assert texts(read_as(tmp_path, "a.html", f"<body>{markup}").chapters[0]) == read


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("# Kitap\n\n## A\n\nx\n\n### a\n\nx\n\n## B\n\nx", ["Kitap", "A", "B"]),
        ("# A\n\nx\n\n## a\n\nx\n\n# B {#b}\n\nx\n\n## b\n\nx", ["A", "B"]),
        ("# K1\n\n## A\n\nx\n\n## B\n\nx\n\n# K2\n\n## C\n\nx", ["K1", "A", "B", "K2", "C"]),
        ("# Bölüm 1\n\n# Yol\n\nx\n\n# Bölüm 2\n\n# Ev\n\nx", ["Bölüm 1: Yol", "Bölüm 2: Ev"]),
        ("Başlıksız bir öykü.", ["öykü"]),
    ],
)
def test_chapters_follow_the_main_headings(text, titles, tmp_path):
    assert [chapter.title for chapter in read_as(tmp_path, "öykü.md", text).chapters] == titles


@pytest.mark.parametrize(
    "titles",
    [
        ["ÖNSÖZ", "ON BİRİNCİ BÖLÜM", "12. Bölüm", "Bölüm 13: Dönüş", "BÖLÜM XIV", "Son Söz"],
        ["1", "2", "3"],
        ["I", "II", "III"],
        ["ESKİ EV", "YENİ YOL"],
    ],
)
def test_plain_headings_are_known_by_their_wording(titles, tmp_path):
    body = ["Birinci bölüm böyle bitti.", "— İkinci bölüm", "Giriş kapısı açıktı."]
    book = read_as(tmp_path, "a.txt", "\n\n".join(line for title in titles for line in (title, *body)))
    assert [texts(chapter) for chapter in book.chapters] == [[title, *body] for title in titles]
    assert [chapter.title for chapter in book.chapters] == titles


def test_a_hyphen_that_belongs_stays(tmp_path):
    text = "Savaş yılları, yani 1914-\n1918 arasında Ankara-\nİzmir yolunda bir e-\nposta yoktu ve kim-\n"
    text += "se e-posta bilmezdi."
    assert texts(read_as(tmp_path, "a.txt", text).chapters[0]) == [
        "Savaş yılları, yani 1914-1918 arasında Ankara-İzmir yolunda bir e-posta yoktu ve kimse e-posta bilmezdi."
    ]


def test_a_line_that_opens_several_pages_by_chance_is_kept(tmp_path):
    canvas = editions.new_pdf(path := tmp_path / "a.pdf")
    lines = []
    for paragraphs in novel(6, titles=range(8)).values():
        page = ["— Evet.", *(text.partition(".")[0] + "." for text in paragraphs if text != SCENE_BREAK)]
        for y, line in zip((360, 330, 318, 306, 294, 282, 250), page, strict=True):
            canvas.setFont("Vera", 6)
            canvas.drawString(10, y, line)
        canvas.showPage()
        lines += page
    canvas.save()
    blocks = read_book(path)[0].chapters[0].blocks
    assert " ".join(block.text for block in blocks if block.text) == " ".join(lines)


def test_headings_in_the_bodys_type_and_numbered_verses_are_not_taken_for_furniture(tmp_path):
    canvas = editions.new_pdf(path := tmp_path / "a.pdf", initialFontSize=6)
    chapters = {f"Bölüm {at + 1}": sentences(6, at) for at in range(4)}
    for title, lines in chapters.items():
        canvas.bookmarkPage(title)
        canvas.addOutlineEntry(title, title)
        canvas.drawString(10, 360, title)
        for at, (y, line) in enumerate(zip((330, 322, 300, 292, 100, 92), lines, strict=True)):
            canvas.setFontSize(4)
            canvas.drawString(10, y + 2, str(at + 1))
            canvas.setFontSize(6)
            canvas.drawString(13, y, line)
        canvas.showPage()
    canvas.save()
    read = [" ".join(block.text for block in each.blocks if block.text) for each in read_book(path)[0].chapters]
    assert read == [" ".join([title, *lines]) for title, lines in chapters.items()]


def test_in_plain_text_a_chapters_first_head_is_its_heading(tmp_path):
    pages = [f"{title}\n\n{text}\n" for title, text in zip(sorted(CHAPTERS * 3), sentences(9), strict=True)]
    book = read_as(tmp_path, "a.txt", "\f".join(pages))
    assert [texts(chapter) for chapter in book.chapters] == [
        [title, *sentences(9)[3 * at : 3 * at + 3]] for at, title in enumerate(sorted(CHAPTERS))
    ]


@pytest.mark.parametrize(
    ("algorithm", "locked"),
    [("http://www.w3.org/2001/04/xmlenc#aes128-cbc", True), ("http://www.idpf.org/2008/embedding", False)],
)
def test_drm_is_refused_but_not_scrambled_fonts(algorithm, locked, tmp_path):
    members = editions.epub_members({"a.xhtml": "<p>Bir.</p>"}, [])
    members["META-INF/encryption.xml"] = f'<encryption><EncryptionMethod Algorithm="{algorithm}"/></encryption>'
    path = editions.write_zip(tmp_path / "a.epub", members)
    assert "locked with DRM" in refusal(path) if locked else texts(read_book(path)[0].chapters[0]) == ["Bir."]


@pytest.mark.parametrize("edition", [editions.epub3, editions.docx, editions.pdf])
def test_a_file_cut_short_is_refused(edition, tmp_path):
    path = edition(tmp_path, novel())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "broken" in refusal(path)


def test_a_missing_or_damaged_page_is_refused(tmp_path):
    members = editions.epub_members({"a.xhtml": "<p>Bir.</p>", "b.xhtml": "<p>İki.</p>"}, [])
    path = editions.write_zip(tmp_path / "a.epub", members)
    with zipfile.ZipFile(path) as archive:
        at = archive.getinfo("OEBPS/b.xhtml").header_offset + 60
    path.write_bytes(path.read_bytes()[:at] + bytes(8) + path.read_bytes()[at + 8 :])
    assert "broken archive" in refusal(path)
    del members["OEBPS/b.xhtml"]
    assert "OEBPS/b.xhtml is missing" in refusal(editions.write_zip(path, members))


def test_an_archive_that_unpacks_past_the_limits_is_refused(tmp_path, monkeypatch):
    path = editions.write_zip(tmp_path / "a.epub", editions.epub_members({"a.xhtml": "<p>Bir.</p>"}, []))
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("OEBPS/a.css", bytes(limits.MAX_TEXT_BYTES + inputs.MB))
    assert "unpacks to 129 MB, and the limit is 128 MB" in refusal(path)
    monkeypatch.setattr(inputs, "MAX_UNPACKED_BYTES", 100 * inputs.MB)
    assert "the limit is 100 MB" in refusal(path)


def test_entities_are_not_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("sır")
    page = f'<!DOCTYPE html [<!ENTITY x SYSTEM "{secret.as_uri()}">]><html><body><p>Bir &x; iki.</p></body></html>'
    assert texts(read_as(tmp_path, "a.xhtml", page).chapters[0]) == ["Bir iki."]


@pytest.mark.parametrize(("name", "text"), [("a.html", "<div>" * 5000 + "Derin."), ("a.md", ">" * 200 + " Derin.")])
def test_text_nested_too_deeply_is_refused_and_not_lost(name, text, tmp_path):
    (path := tmp_path / name).write_text(text)
    assert "nests" in refusal(path)


def test_a_scanned_pdf_is_refused(tmp_path):
    (picture := tmp_path / "page.jpg").write_bytes(editions.COVER)
    canvas = editions.new_pdf(path := tmp_path / "a.pdf")
    for _ in range(5):
        canvas.drawImage(str(picture), 0, 0, 380, 400)
        canvas.drawString(10, 10, "Tarayıcı ile tarandı")
        canvas.showPage()
    canvas.save()
    assert "is scanned" in refusal(path)


def test_a_pdf_with_a_password_is_refused(tmp_path):
    canvas = editions.new_pdf(path := tmp_path / "a.pdf", encrypt="parola")
    canvas.drawString(10, 10, "Gizli.")
    canvas.save()
    assert "password" in refusal(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"", "is empty"),
        ("a.md", b"* * *\n", "no text to read"),
        ("a.mobi", b"x", "doesn't read .mobi"),
        ("a.acsm", b"x", "DRM"),
        ("a.docx", b"\xd0\xcf\x11\xe0rest", "password"),
        ("a.epub", b"<html>", "broken archive"),
    ],
)
def test_other_refusals(name, content, cause, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    assert cause in refusal(path)
