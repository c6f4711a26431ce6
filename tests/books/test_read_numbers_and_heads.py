import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from avaz.books.read import read_book


def spoken(path, content=None, **options):
    if content is not None:
        path.write_text(content, encoding="utf-8")
    return [block.text for chapter in read_book(path, **options)[0].chapters for block in chapter.blocks if block.text]


def test_markdown_keeps_ordinals_that_look_like_a_list(tmp_path):
    paragraphs = ["2. Dünya Savaşı bitti.", "Sonra geldi.", "15. yüzyılda kuruldu.", "18. yüzyılda yıkıldı."]
    assert spoken(tmp_path / "a.md", "\n\n".join(paragraphs)) == paragraphs


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_typed_angle_quotes_are_quotation_marks(name, tmp_path):
    assert spoken(tmp_path / name, "Annem <<Gel buraya>> dedi.") == ["Annem «Gel buraya» dedi."]


def test_a_markdown_list_that_repeats_its_number_is_counted(tmp_path):
    assert spoken(tmp_path / "a.md", "1. <b>Al</b>\n1. Ver\n1. Git\n\n- Dur") == ["1. Al", "2. Ver", "3. Git", "Dur"]


def test_html_lists_are_numbered_as_a_browser_shows_them(tmp_path):
    page = """<ol start="5"><li><p>Beş</p><p>Sürer</p><ol type="a"><li>İç</li></ol></li><li></li><li>Yedi</li></ol>
    <ol style="list-style: none"><li>Yalın</li></ol><ol><li></li></ol><p>Son</p>
    <ol><li>1) Elle</li></ol><ol class="footnotes"><li>Not</li></ol>"""
    expected = ["5. Beş", "Sürer", "a) İç", "7. Yedi", "Yalın", "Son", "1) Elle", "Not"]
    assert spoken(tmp_path / "a.html", f"<body>{page}</body>", notes=True) == expected


def test_the_numbers_that_word_adds_are_read(tmp_path):
    document = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:pStyle w:val="Heading{at + 1}"/>'
        f'<w:lvlText w:val="{wording}"/></w:lvl>'
        for at, wording in enumerate(["Bölüm %1", "%1.%2"])
    )
    numbering = document.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90">{levels}</w:abstractNum>'))
    headings, restarted = numbering.add_num(90), numbering.add_num(7)
    restarted.add_lvlOverride(0).add_startOverride(19)
    for name in ("Heading 1", "Heading 2"):
        document.styles[name].element.pPr.get_or_add_numPr().get_or_add_numId().val = headings.numId
    for _ in range(2):
        document.add_heading("", 1)
        document.add_paragraph("Al.", "List Number")
        document.add_heading("Yol", 2)
        document.add_paragraph("Dur.", "List Bullet")
    century = document.add_paragraph("yüzyılda oldu.")._p
    century.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = restarted.numId
    document.save(path := tmp_path / "a.docx")
    assert [chapter.title for chapter in read_book(path)[0].chapters] == ["Bölüm 1", "Bölüm 2"]
    assert spoken(path) == [
        *("Bölüm 1", "1. Al.", "1.1 Yol", "Dur.", "Bölüm 2", "2. Al.", "2.1 Yol", "Dur.", "19. yüzyılda oldu.")
    ]


def test_a_text_without_pages_loses_its_contents_but_not_its_price_list(tmp_path):
    body = ["Önsöz", "Fiyatlar şöyleydi:", "Elma ..... 10", "Bölüm 1", "Başladı."]
    contents = ["İÇİNDEKİLER", "Önsöz ..... 3", "Bölüm 1 ..... 5"]
    assert spoken(tmp_path / "a.txt", "\n\n".join(contents + body)) == body


def test_a_running_head_needs_no_blank_line_under_it(tmp_path):
    bodies = [f"{name} geldi.\n{name} oturdu.\n{name} gitti." for name in ("Ali", "Ayşe", "Can", "Ece")]
    pages = [f"Işıklı Yol\n{body}\n\n{number}\n" for number, body in enumerate(bodies, 1)]
    assert spoken(tmp_path / "a.txt", "\f".join(pages)) == "\n".join(bodies).splitlines()
