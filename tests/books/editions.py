"""The same novel as publishers' tools would save it, with the clutter that each format brings."""

import textwrap
import zipfile
from html import escape

import numpy as np
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

from avaz.books.cover import jpeg_of
from tests.books.novel import AUTHOR, SCENE_BREAK, TITLE, as_markdown

NOTE = "Çevirenin notu burada durur."
COVER = jpeg_of(np.linspace(0, 255, 90 * 60 * 3).reshape(90, 60, 3))
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
WIDTH = 46  # letters in a printed line
LINES_PER_PAGE = 14


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def marked(paragraphs, mark):
    """With a note's mark after the first sentence."""
    return [paragraphs[0].replace(".", f".{mark}", 1), *paragraphs[1:]]


def page(body):
    head = '<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops"><head><title/></head>'
    return f'<?xml version="1.0" encoding="utf-8"?>\n{head}<body>{body}</body></html>'


def _html_chapter(number, title, paragraphs, mark, note, page_number):
    body = "\n".join(
        "<hr/>" if text == SCENE_BREAK else f"<p>{text.replace(' ', f' {page_number}', 1)}</p>"
        for text in marked(paragraphs, mark)
    )
    return f'<h2 id="b{number}">{title}</h2>\n{body.replace("mektubu ", "mek&shy;tubu&nbsp;")}\n{note}'


def epub_members(pages, contents, version=3):
    """`pages` are in reading order, and `contents` are links with their titles."""
    items = "".join(
        f'<item id="p{at}" href="{name.replace(" ", "%20")}" media-type="application/xhtml+xml"/>'
        for at, name in reversed(list(enumerate(pages)))
    )
    spine = "".join(f'<itemref idref="p{at}"/>' for at in range(len(pages)))
    if version == 3:
        links = "".join(f'<li><a href="{href}">{escape(title)}</a></li>' for href, title in contents)
        table = {"OEBPS/nav.xhtml": page(f'<h1>İçindekiler</h1><nav epub:type="toc"><ol>{links}</ol></nav>')}
        items += '<item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>'
        items += '<item id="c" href="kapak.jpg" media-type="image/jpeg" properties="cover-image"/>'
        spine = '<itemref idref="nav"/>' + spine
        about = '<dc:creator id="t">Çevirmen</dc:creator><meta refines="#t" property="role">trl</meta>'
    else:
        points = "".join(
            f'<navPoint><navLabel><text>{escape(title)}</text></navLabel><content src="{href}"/></navPoint>'
            for href, title in contents
        )
        table = {"OEBPS/toc.ncx": f'<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap>{points}</navMap></ncx>'}
        items += '<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>'
        items += '<item id="c" href="kapak.jpg" media-type="image/jpeg"/>'
        about = '<meta name="cover" content="c"/>'
    return {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="OEBPS/k.opf"/></rootfiles></container>',
        "OEBPS/k.opf": f"""<package xmlns="http://www.idpf.org/2007/opf" version="{version}.0">
            <metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
            <dc:title>{TITLE}</dc:title><dc:creator>{AUTHOR}</dc:creator>{about}</metadata>
            <manifest>{items}</manifest><spine>{spine}</spine></package>""",
        "OEBPS/kapak.jpg": COVER,
        "OEBPS/stil.css": "p { margin: 0 } span.ust, .x { font-size: 60%; vertical-align: super }",
        **table,
        **{f"OEBPS/{name}": page(body) for name, body in sorted(pages.items())},
    }


def epub3(folder, chapters):
    """A file for each chapter, named against the reading order."""
    mark, page_number = '<a epub:type="noteref" href="#n">1</a>', '<span epub:type="pagebreak">17</span>'
    note = f'<aside epub:type="footnote" id="n"><p>{NOTE}</p></aside>'
    pages = {
        f"metin/bölüm {99 - at}.xhtml": _html_chapter(at, *chapter, mark, note, page_number)
        for at, chapter in enumerate(chapters.items())
    }
    contents = [(name.replace(" ", "%20"), title) for name, title in zip(pages, chapters, strict=True)]
    return write_zip(folder / "roman.epub", epub_members(pages, contents))


def epub2(folder, chapters):
    """Split by size and not by chapter, with nothing but links and styles to tell the notes."""
    mark, note = '<a href="#n"><span class="ust">1</span></a>', f'<p><a href="#m">[1]</a> {NOTE}</p>'
    lines = "\n".join(_html_chapter(at, *each, mark, note, '<a id="s9"/>') for at, each in enumerate(chapters.items()))
    lines = lines.split("\n")
    pages = {"a.html": "".join(lines[: len(lines) // 2]), "b.html": "".join(lines[len(lines) // 2 :])}
    contents = [
        (f"{name}#b{at}", title) for at, title in enumerate(chapters) for name in pages if f'"b{at}"' in pages[name]
    ]
    return write_zip(folder / "roman.epub", epub_members(pages, contents, version=2))


def html(folder, chapters):
    """Not well formed, and in Windows-1254."""
    note, page_number = f"<div class=footnote><p>{NOTE}</div>", "<span class=pagenum>[17]</span>"
    body = "".join(
        _html_chapter(at, *each, "<sup>1</sup>", note, page_number) for at, each in enumerate(chapters.items())
    )
    head = f'<title>{TITLE}</title><meta name=author content="{AUTHOR}"><style>p{{}}</style><script>a<b</script>'
    text = f"<!doctype html>{head}<nav><a href=/>Ana sayfa</a></nav><!-- taslak -->{body.replace('</p>', '')}"
    (path := folder / "roman.html").write_bytes(text.encode("cp1254"))
    return path


def markdown(folder, chapters):
    noted = {
        title: [textwrap.fill(text, WIDTH) for text in (*marked(paragraphs, f"[^{at}]"), f"[^{at}]: {NOTE}")]
        for at, (title, paragraphs) in enumerate(chapters.items())
    }
    text = as_markdown(noted).replace("vapuru", "*vapuru*").replace("mektubu", "[mektubu](a.html)")
    (path := folder / "roman.md").write_text(text, encoding="utf-8")
    return path


def docx(folder, chapters):
    """With Turkish Word's style ids, a table of contents, tracked changes and hidden text."""

    def paragraph(text, style="Normal"):
        return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'

    def amid(markup):
        return f"</w:t></w:r>{markup}<w:r><w:t>"

    edits = amid(
        "<w:del><w:r><w:delText>silindi</w:delText></w:r></w:del><w:r><w:rPr><w:vanish/></w:rPr><w:t>gizli</w:t></w:r>"
        '<w:r><w:instrText>PAGE</w:instrText></w:r><w:ins><w:r><w:t xml:space="preserve"> </w:t></w:r></w:ins>'
    )
    body = "".join(paragraph(f"{title} 17", "T1") for title in chapters)
    for at, (title, paragraphs) in enumerate(chapters.items()):
        mark = amid(f'<w:r><w:footnoteReference w:id="{at}"/></w:r>')
        body += paragraph(title, "Balk1")
        body += "".join(paragraph(text) for text in marked([each.replace(" ", edits, 1) for each in paragraphs], mark))
    styles = {"Balk1": "heading 1", "T1": "toc 1", "Normal": "Normal"}
    styles = "".join(f'<w:style w:styleId="{id}"><w:name w:val="{name}"/></w:style>' for id, name in styles.items())
    notes = "".join(f'<w:footnote w:id="{at}">{paragraph(NOTE)}</w:footnote>' for at in range(len(chapters)))

    def relations(targets):
        links = "".join(f'<Relationship Type="x/{kind}" Target="{target}"/>' for kind, target in targets.items())
        return f"<Relationships>{links}</Relationships>"

    members = {
        "_rels/.rels": relations({"officeDocument": "word/document.xml", "core-properties": "/docProps/core.xml"}),
        "word/_rels/document.xml.rels": relations({"styles": "styles.xml", "footnotes": "footnotes.xml"}),
        "word/document.xml": f'<w:document xmlns:w="{WORD}"><w:body>{body}</w:body></w:document>',
        "word/styles.xml": f'<w:styles xmlns:w="{WORD}">{styles}</w:styles>',
        "word/footnotes.xml": f'<w:footnotes xmlns:w="{WORD}">{notes}</w:footnotes>',
        "docProps/core.xml": f"<core><title>{TITLE}</title><creator>{AUTHOR}</creator></core>",
    }
    return write_zip(folder / "roman.docx", members)


def _hyphenated(text):
    """Lines of a paragraph whose first is indented, filled by cutting long words."""
    lines = ["   "]
    for word in text.split():
        room = WIDTH - len(lines[-1])
        if len(word) > room and 3 < room < len(word) - 4:
            lines[-1:] = [f"{lines[-1]}{word[: room - 1]}-", ""]
            word = word[room - 1 :]
        elif len(word) > room:
            lines.append("")
        lines[-1] += word + " "
    return [line.rstrip() for line in lines]


def _printed_pages(chapters, mark):
    """Each page's chapter, whether it opens that chapter, and its lines."""
    for title, paragraphs in chapters.items():
        lines = [line for text in marked(paragraphs, mark) for line in _hyphenated(text)]
        for at in range(0, len(lines), LINES_PER_PAGE):
            yield title, at == 0, lines[at : at + LINES_PER_PAGE]


def printed_text(folder, chapters, page_break="\f"):
    pages = []
    for number, (title, opens, lines) in enumerate(_printed_pages(chapters, "[1]"), 7):
        note = f"\n\n[1] {NOTE}" if opens else ""
        pages.append(f"{title if opens else TITLE.upper()}\n\n" + "\n".join(lines) + f"{note}\n\n- {number} -\n")
    (path := folder / f"{TITLE}.txt").write_text(page_break.join(pages), encoding="utf-16", newline="\r\n")
    return path


def printed_text_without_form_feeds(folder, chapters):
    return printed_text(folder, chapters, page_break="\n")


def typed_text(folder, chapters):
    """A paragraph to each line, and no blank lines."""
    lines = (line for title, body in chapters.items() for line in (title, *marked(body, "¹"), "", f"[1] {NOTE}"))
    (path := folder / f"{TITLE}.txt").write_text("\n".join(lines), encoding="cp1254")
    return path


def new_pdf(path, **options):
    pdfmetrics.registerFont(ttfonts.TTFont("Vera", "Vera.ttf"))
    return Canvas(str(path), pagesize=(380, 400), initialFontName="Vera", **options)


def pdf(folder, chapters, outline=True):
    """The left pages' heads name the book and the right pages' the chapter, and chapters open with a drop capital."""
    canvas = new_pdf(path := folder / "roman.pdf")
    canvas.setTitle(TITLE)
    canvas.setAuthor(AUTHOR)

    def write(x, y, text, size=10):
        canvas.setFont("Vera", size)
        canvas.drawString(x, y, text)
        return x + canvas.stringWidth(text)

    for number, (title, opens, lines) in enumerate(_printed_pages(chapters, "^"), 7):
        if opens:
            write(50, 330, title, 18)
            if outline:
                canvas.bookmarkPage(title)
                canvas.addOutlineEntry(title, title)
        else:
            write(50, 370, f"{title}   {number}" if number % 2 else f"{number}   {TITLE.upper()}", 8)
        for at, line in enumerate(lines):
            x, y = 50 + 12 * line.startswith(" "), (300 if opens else 340) - 14 * at
            line = line.strip()
            if opens and at == 0:
                x, line = write(20, y - 28, line[0], 40), line[1:]
            before, has_mark, after = line.partition("^")
            x = write(x, y, before)
            if has_mark:
                write(write(x, y + 4, "1", 6), y, after)
        if opens:
            write(write(50, 73, "1", 5) + 3, 70, NOTE, 8)
            write(180, 30, str(number), 8)
        canvas.showPage()
    canvas.save()
    return path


def pdf_without_outline(folder, chapters):
    return pdf(folder, chapters, outline=False)


EDITIONS = [
    *(epub3, epub2, html, markdown, docx, pdf, pdf_without_outline),
    *(printed_text, printed_text_without_form_feeds, typed_text),
]
