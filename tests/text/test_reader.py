import pytest

from avaz.errors import InputError
from avaz.text import Reader, check_ssml, normalize


def read(text, **options):
    reader = Reader(**options)
    for character in text:
        reader.feed(character)
    reader.close()
    return list(iter(reader.next_piece, None))


def texts(text, **options):
    return [piece.text for piece in read(text, **options)]


def test_sentences_survive_abbreviations_ordinals_and_initials():
    assert texts('Dr. A. Kaya 3. katta. Süt vb. alın. Sıranız 47. Lütfen bekleyin! "Olur mu?" dedi') == [
        "doktor a kaya üçüncü katta.",
        "süt ve benzeri alın.",
        "sıranız kırk yedi.",
        "lütfen bekleyin!",
        '"olur mu?" dedi.',
    ]


def test_layout_gives_pauses():
    pauses = [piece.pause for piece in read("# Başlık\nBir. İki.\n\nÜç:\n- dört\n- beş\n\n* * *\n\nAltı.")]
    assert pauses == [0, 0.8, 0.25, 0.6, 0.4, 0.4, 1.2]


def test_wrapped_lines_are_one_sentence():
    assert len(read("Sabah erkenden kalkıp hazırlandıktan sonra hep birlikte\nAnkara yoluna\nçıktık.")) == 1


def test_a_long_sentence_is_cut_at_a_clause_and_never_in_a_number():
    found = read("Dün akşam eve geldim, sonra bankaya gidip tam 1.250.300 TL yatırdım ve döndüm.", max_letters=45)
    assert found[0].text == "dün akşam eve geldim."
    assert found[1].pause == 0.12
    assert any("bir milyon iki yüz elli bin üç yüz lira" in piece.text for piece in found)


def test_a_sentence_is_released_as_soon_as_it_is_certain():
    reader = Reader()
    reader.feed("Merhaba. Saat 3.")
    assert reader.next_piece().text == "merhaba."
    assert reader.next_piece() is None
    reader.flush()
    assert reader.next_piece().text == "saat üç."
    reader.feed("Peki! ")
    assert reader.next_piece().words[0].span == (16, 20)


def test_eager_releases_only_the_first_clause():
    assert texts("Tabii, hemen, şimdi bakıyorum.", eager=True) == ["tabii.", "hemen, şimdi bakıyorum."]


def test_text_is_read_lazily():
    reader = Reader()
    reader.feed("Bir cümle. " * 100_000)
    reader.next_piece()
    assert reader.pending > 1_099_000


def test_output_fits_the_alphabet():
    assert texts("Kâğıt wow!", alphabet="kağıtvo .") == ["kağıt vov."]
    assert texts("Kâğıt", alphabet="kâğıt .") == ["kâğıt."]


@pytest.mark.parametrize("text", ["", " \n", "😊", "...", "* * *", "\ud800\0"])
def test_nothing_to_say(text):
    assert read(text) == []


def test_ssml_pauses_prosody_and_marks():
    text = '<speak>Bir <mark name="m"/>iki.<break time="2s"/><prosody rate="50%" volume="-6dB">Üç</prosody>'
    text += '<break time="300ms"/><mark name="son"/></speak>'
    first, second, last = read(text, ssml=True)
    assert first.marks == (("m", 1),)
    assert text[slice(*first.words[1].span)] == "iki"
    assert (second.text, second.pause, second.rate, second.gain_db) == ("üç.", 2.0, 0.5, -6.0)
    assert (last.words, last.pause, last.marks) == ((), 0.3, (("son", 0),))


@pytest.mark.parametrize(
    ("inside", "spoken"),
    [
        ('<say-as interpret-as="characters">AB1</say-as>', "a be bir"),
        ('<say-as interpret-as="digits">120</say-as>\'ye.', "bir iki sıfıra."),
        ('<say-as interpret-as="cardinal">-1200</say-as>', "eksi bin iki yüz"),
        ('<say-as interpret-as="ordinal">4</say-as> kat', "dördüncü kat"),
        ('<say-as interpret-as="date" format="mdy">03/04/2026</say-as>', "dört mart iki bin yirmi altı"),
        ('<say-as interpret-as="time">9.05</say-as>', "dokuz sıfır beş"),
        ('<say-as interpret-as="telephone">4440333</say-as>', "dört yüz kırk dört, sıfır, üç yüz otuz üç"),
        ('<say-as interpret-as="other">5 kg</say-as>', "beş kilogram"),
        (
            '<sub alias="Dünya Sağlık Örgütü">WHO</sub> &amp; <emphasis>5</emphasis> TL',
            "dünya sağlık örgütü ve beş lira",
        ),
        ("<p><s>bir</s><s>iki</s></p><!-- yok --><p><![CDATA[üç]]></p>", "bir iki\nüç"),
    ],
)
def test_ssml_readings(inside, spoken):
    assert normalize(f"<speak>{inside}</speak>", ssml=True) == spoken


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<speak>\na <b></speak>", "line 2, column 8: mismatched tag"),
        ("<speak>a & b</speak>", "line 1"),
        ("<speak>a", "line 1"),
        ("merhaba", "line 1"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><speak/>', "DTD"),
        ("<speak>" + "<p>" * 99, "nested"),
        ('<speak><break time="1h"/></speak>', "column 8: '1h' is not a time"),
        ('<speak><prosody rate="hızlı">a</prosody></speak>', "not a rate"),
    ],
)
def test_bad_ssml_is_refused_with_its_position(text, message):
    with pytest.raises(InputError, match=message):
        check_ssml(text)
    with pytest.raises(InputError, match=message):
        read(text, ssml=True)
