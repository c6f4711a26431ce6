import csv
import datetime
import io
import json
import random
from dataclasses import replace

import openpyxl
import pytest

from avaz.batch.table import Row, read_rows
from avaz.errors import InputError

TABLE = [
    ["id", "text", "speed", "seed"],
    ["hoş-geldiniz", "Merhaba, İğdır şubesine hoş geldiniz; buyurun.", "1,2", "7"],
    ["007", 'Lütfen "evet" deyin.\nSonra bekleyin.', "", ""],
]
ROWS = [Row(0, text, id, "", speed, seed) for id, text, speed, seed in TABLE[1:]]


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(row, line=0) for row in read_rows(path, **options)]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("seed", range(60))
def test_a_table_reads_the_same_however_it_was_saved(seed, tmp_path):
    chance = random.Random(seed)
    header = chance.choice([TABLE[0], ["ID", "METİN", "HIZ", "TOHUM"], [" Dosya adı ", "Metin:", "Hız", "Seed"]])
    rows = [header, *chance.choice([[], [[""] * 4]]), TABLE[1], *chance.choice([[], [[""] * 4], [header]]), TABLE[2]]
    order = chance.sample(range(4), 4)
    rows = [[row[at] for at in order] for row in rows]
    title = chance.choice([[], [["Çağrı merkezi, 2027; anonslar"], []], [["Metin", "", "", ""]]])
    text, separator = io.StringIO(), chance.choice(",;\t|")
    quoting, ending = chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), chance.choice(["\r\n", "\n"])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(title + rows)
    content = chance.choice(["", f"sep={separator}\n"]) + text.getvalue()
    encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1254"])
    assert read(tmp_path / chance.choice(["a.csv", "a.CSV", "a.txt"]), content.encode(encoding)) == ROWS


def test_a_workbook_and_json_lines_read_as_csv_does(tmp_path):
    assert read(workbook(tmp_path / "a.xlsx", Notlar=[["Taslak"]], Anonslar=[["Başlık"], [], *TABLE])) == ROWS
    lines = [
        json.dumps({name.upper(): cell or None for name, cell in zip(TABLE[0], row, strict=True)}) for row in TABLE
    ]
    assert read(tmp_path / "a.jsonl", "\n\n".join(lines[1:]).encode("utf-8-sig")) == ROWS


def test_a_workbooks_cells_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    values = [datetime.date(2027, 3, 1), datetime.time(14, 30), 1.125, 1250, 0.15]
    for row in [["id", "text"], *([7, value, "a remark"] for value in values)]:
        book.active.append(row)
    book.active["A2"].number_format, book.active["B6"].number_format = "000", "0%"
    book.save(path := tmp_path / "a.xlsx")
    rows = read(path)
    assert [row.text for row in rows] == ["01.03.2027", "14:30", "1,125", "1250", "%15"]
    assert [(row.id, row.error) for row in rows[:2]] == [("007", ""), ("7", "")]


def test_texts_on_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Ocak=TABLE[:2], Mart=TABLE)
    with pytest.raises(InputError, match="Ocak, Mart"):
        read(path)
    assert read(path, sheet="mart") == ROWS


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.csv", "Metin\n")])
def test_a_single_column_keeps_its_commas(name, header, tmp_path):
    texts = ["Evet, doğru; peki.", "Hayır, olmaz."]
    assert read(tmp_path / name, header + "\n\n".join(texts)) == [Row(0, text) for text in texts]


def test_a_list_that_mentions_a_column_name_is_still_a_list(tmp_path):
    texts = ["Merhaba.", "Metin, dosya.", "Hoşça kal."]
    assert read(tmp_path / "a.txt", "\n".join(texts)) == [Row(0, text) for text in texts]


def test_columns_can_be_named(tmp_path):
    rows = read(tmp_path / "a.csv", "Kod;Türkçe;text\nk1;Bir;One\n", text_column="türkçe", id_column="KOD")
    assert rows == [Row(0, "Bir", "k1")]


def test_a_broken_row_costs_only_itself(tmp_path):
    (path := tmp_path / "a.csv").write_text('id,text\na,"Bir\nb,İki, üç\nc,"Dört"\nd,"Beş\ne,Altı\n', encoding="utf-8")
    assert [(row.line, bool(row.error) or row.text) for row in read_rows(path)] == [
        *((2, True), (3, True), (4, "Dört"), (5, True), (6, "Altı"))
    ]
    lines = ['{"text": "Bir", "id": 1}', "{", "[1]", '{"text": ["a"]}', r'{"text": "\ud800"}', "[" * 10**5, '"İki"']
    rows = read(tmp_path / "a.jsonl", "\n".join(lines))
    assert [bool(row.error) or row.text for row in rows] == ["Bir", *[True] * 5, "İki"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "kod,yazı\n1,Bir\n", "no column called text or metin"),
        ("a.csv", "text,Text\nBir,İki\n", "two columns"),
        ("a.csv", "", "is empty"),
        ("a.xlsx", "id,text\n", "broken archive"),
        ("a.xlsx", b"PK\x05\x06" + bytes(18), "broken workbook"),
        ("a.xls", "x", "Save"),
    ],
)
def test_refusals_name_the_cause(name, content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name, content)


@pytest.mark.parametrize("below", [[], ["Hoşça kal."]])
def test_a_line_of_column_names_within_a_list_costs_no_text(below, tmp_path):
    texts = ["Merhaba, dünya.", "Ses, mesaj", *below]
    assert read(tmp_path / "a.txt", "\n".join(texts)) == [Row(0, text) for text in texts]


def test_quotes_between_tabs_may_be_as_they_were_typed(tmp_path):
    rows = read(tmp_path / "a.tsv", 'id\ttext\na\t"Gel" dedi annem.\nb\t"İki\nsatır"\n')
    assert rows == [Row(0, '"Gel" dedi annem.', "a"), Row(0, "İki\nsatır", "b")]
