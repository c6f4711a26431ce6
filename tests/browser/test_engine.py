"""One loaded engine, on WASM with threads, against the Python package."""

import io
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import Error

import avaz
from avaz.audio import subtitles
from avaz.audio.formats import AI_TAG
from avaz.export.verify import decibels
from avaz.models.ema import timeline
from avaz.samples import SENTENCE, SHORT, prose
from avaz.text import explain
from tests.browser.hosting import ISOLATION, STREAMED, Host, assert_same_speech, load_engine, said

SSML = """<speak><mark name="a"/>Bir <break time="300ms"/><prosody rate="slow" volume="+6dB">iki üç.</prosody>
<mark name="b"/><break time="1s"/></speak>"""


@pytest.fixture(scope="module")
def page(browser, site):
    with Host(site, ISOLATION) as host:
        loaded = browser.new_page()
        load_engine(loaded, host, {"threads": 2})
        yield loaded


def test_a_software_gpu_is_passed_over_and_progress_is_reported(page):
    assert page.evaluate("voice.runtime") == {"backend": "wasm", "precision": "float32", "threads": 2}
    progress = page.evaluate("progress")
    assert all(each["loaded"] <= each["total"] for each in progress)
    assert progress[-1]["loaded"] == progress[-1]["total"] > 10e6
    assert len(progress) > 20


def test_noise_is_pythons(page):
    for seed, piece, shape in [
        (0, 0, (4, 9, 64)),
        (7, 3, (1, 3, 5)),
        (2**32, 1, (2, 4, 7)),
        (3**70, 70000, (4, 2, 64)),
    ]:
        script = "async ([seed, ...rest]) => [...(await import('./engine/noise.js')).noise(BigInt(seed), ...rest)]"
        made = page.evaluate(script, [str(seed), piece, list(shape)])
        np.testing.assert_allclose(np.reshape(made, shape), avaz.noise(seed, piece, shape), atol=2e-6)


def test_the_timeline_is_pythons_bit_for_bit(page, tts):
    config, draw = replace(tts.voice.model.acoustic, letter_pos=True), np.random.default_rng(0)
    cases = [("a b ç.", [1.25, 1.25, 3.25, 0.25, 0.001, 0.001], 1.0), ("uzun.", [99.0] * 5, 0.5)]  # ties and limits
    for _ in range(30):
        text = " ".join("ağ😀ş"[: draw.integers(1, 5)] * draw.integers(1, 4) for _ in range(draw.integers(1, 20)))
        cases.append((text, draw.gamma(2, 0.7, len(text)).astype(np.float32).tolist(), draw.uniform(0.25, 4)))
    made = page.evaluate(
        """async ([vocab, cases]) => {
            const { layOut, letterIds, LETTERS_PER_PIECE } = await import("./engine/timeline.js");
            const laid = cases.map(([text, durations, speed]) => layOut(text, Float32Array.from(durations), speed));
            return JSON.parse(JSON.stringify([LETTERS_PER_PIECE, cases.map(([text]) => letterIds(vocab, text)), laid]));
        }""",
        [list(config.vocab), [list(case) for case in cases]],
    )
    assert made[0] == timeline.LETTERS_PER_PIECE
    for (text, durations, speed), ids, laid in zip(cases, *made[1:], strict=True):
        truth = timeline.lay_out(config, text, np.float32(durations), speed)
        assert ids == timeline.letter_ids(config, text).tolist()
        assert laid["wordFrames"] == truth.word_frames.tolist()
        for name in ("letters", "frames"):
            assert laid[name] == {key: values.tolist() for key, values in vars(getattr(truth, name)).items()}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (SENTENCE, {"seed": 1}),
        ("😀 Dr. Ayşe geldi. <b>Kalın</b> mı?\n\nEvet!", {"seed": 2**40, "speed": 1.7}),
        ("Bugün hava güzel olduğu için, hep birlikte sahile inip uzun uzun yürüdük", {"seed": 3, "speed": 0.3}),
        ("AVAZ hazır.", {"seed": 4, "lexicon": {"AVAZ": "a va ze"}}),
        (SSML, {"seed": 5, "ssml": True}),
        (" \n…", {"seed": 6}),
    ],
)
def test_say_is_the_python_packages(page, tts, text, options):
    assert_same_speech(said(page, "voice.say(...args)", text, options), tts.say(text, **options))


@pytest.mark.parametrize("source", ["text", "(async function* () { yield* text.match(/.{1,3}/g); })()"])
def test_a_stream_joins_into_the_same_speech_and_starts_short(page, tts, source):
    text = f"{SHORT} Saat 14:30'da gelin."
    heard = said(page, STREAMED % source, text, {"seed": 0})
    assert_same_speech(heard, tts.say(text, seed=0))
    assert 0.2 <= heard["lengths"][0] / 48000 < 0.25


def test_a_random_seed_is_reported_and_requests_dont_disturb_each_other(page, tts):
    call = "Promise.all(args.map((text) => voice.say(text))).then((speeches) => speeches[1])"
    heard = said(page, call, "Bir. İki. Üç.", SHORT, "Dört.")
    assert_same_speech(heard, tts.say(SHORT, seed=heard["seed"]))


def test_aborted_abandoned_and_unread_streams_stop_working(page):
    outcome = page.evaluate(
        """async (text) => {
            const calls = [];
            const post = Worker.prototype.postMessage;
            Worker.prototype.postMessage = function (call) { calls.push(call.method); post.call(this, call); };
            const count = (method) => calls.filter((each) => each === method).length;
            const controller = new AbortController();
            let reason;
            try {
                for await (const _ of voice.stream(text, { signal: controller.signal })) controller.abort("enough");
            } catch (error) {
                reason = error;
            }
            for await (const _ of voice.stream(text)) break;
            const early = await voice.say(text, { signal: AbortSignal.abort("early") }).catch((error) => error);
            const unread = voice.stream(text);
            await voice.say("Bir. İki. Üç. Dört. Beş. Altı.");
            await unread.return();
            await voice.say("Son.");
            Worker.prototype.postMessage = post;
            return { reason, early, begun: count("begin"), dropped: count("drop") };
        }""",
        prose(3600),
    )
    assert (outcome["reason"], outcome["early"]) == ("enough", "early")
    assert outcome["begun"] == outcome["dropped"] <= 2 + 2 + 7


def test_the_pages_thread_stays_free_while_it_speaks(page):
    """By the thread's own processor time, which a busy machine doesn't change."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent():
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return np.array([metrics["ThreadTime"], metrics["ProcessTime"]])

    before = spent()
    page.evaluate("async (text) => { for await (const _ of voice.stream(text)); }", prose(16))
    own, with_workers = spent() - before
    assert own < with_workers / 5


def test_readings_subtitles_and_wav_are_the_python_packages(page, tts):
    truth = tts.say(SENTENCE, seed=0)
    readings, srt, vtt, wav = page.evaluate(
        """async (text) => {
            const speech = await voice.say(text, { seed: 0 });
            const wav = await speech.wav();
            const captions = ["srt", "vtt"].map((format) => voice.subtitles(text, speech.words, format));
            return Promise.all([voice.readings(text), ...captions, [wav.type, (await wav.bytes()).toHex()]]);
        }""",
        SENTENCE,
    )
    assert readings == [item._asdict() | {"span": list(item.span)} for item in explain(SENTENCE)]
    cues = subtitles.cues(truth.words, SENTENCE)
    assert (srt, vtt) == (subtitles.srt(cues), subtitles.vtt(cues))
    with soundfile.SoundFile(io.BytesIO(bytes.fromhex(wav[1]))) as file:
        assert (wav[0], file.samplerate, file.comment) == ("audio/wav", 48000, AI_TAG)
        assert decibels(truth.audio, file.read(dtype="float32")) >= 50


def test_no_text_throws_and_all_is_read_as_in_python(page, tts):
    draw = random.Random(0)
    bits = [
        "\0",
        "\ud800",
        "\u202e",
        "😀",
        "İ",
        "ß",
        "٣",
        "<img src=x>",
        "&amp;",
        "'''",
        "\\",
        "%",
        "1",
        ".",
        " ",
        "\n",
    ]
    for _ in range(12):
        text = "".join(draw.choices(bits, k=6))
        script = "async (codes) => (await voice.say(String.fromCodePoint(...codes), { speed: 4 })).words"
        words = page.evaluate(script, list(map(ord, text)))
        assert [(word["text"], *word["span"]) for word in words] == [
            (word.text, *word.span) for word in tts.say(text, speed=4).words
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("{ speed: 9 }", "speed must be a number from 0.25 to 4"),
        ("{ speed: NaN }", "speed must be a number, not NaN"),
        ("{ seed: -1 }", "seed must be a non-negative integer"),
        ("{ seed: 0.5 }", "seed must be"),
        ("{ seed: '3' }", 'integer, not "3"'),
        ("{ seed: 1e21 }", "Use a BigInt"),
        ("{ lexicon: Promise.resolve({}) }", "Await it"),
        ("{ sped: 2 }", "no option 'sped'"),
        ("{ lexicon: ['a'] }", "The lexicon must be an object"),
        ("{ ssml: true }", "line 1"),
    ],
)
def test_bad_settings_are_named(page, options, message):
    with pytest.raises(Error, match=f"AvazError: .*{message}"):
        page.evaluate(f"voice.say('<speak>a</b>', {options})")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("say(null)", "must be a string.*not null"),
        ("say(Promise.resolve('Evet.'))", "must be a string.*not Promise"),
        ("say(new Response('Evet.').body)", "not Uint8Array.*TextDecoderStream"),
        ("say(['Evet', undefined])", "fragment .* not undefined"),
        ("say([{ content: 'Evet.' }])", "fragment .* not Object"),
        ("wav(new Int16Array(9))", "Float32Array, not Int16Array"),
        ("subtitles(['Evet.'], [], 'srt')", "as a string, not Array"),
        ("subtitles('Evet.', {}, 'srt')", "array of words, not Object"),
    ],
)
def test_a_value_of_the_wrong_type_is_named_and_never_spoken(page, call, message):
    with pytest.raises(Error, match=f"AvazError: .*{message}"):
        page.evaluate(f"voice.{call}")


def test_a_decoded_response_a_map_and_a_null_seed_are_taken(page):
    lexicon = "lexicon: new Map([['SQL', 'sikuel']])"
    text = "new Response('SQL öğren.').body.pipeThrough(new TextDecoderStream())"
    heard = said(page, f"voice.say({text}, {{ {lexicon}, seed: null }})")
    assert [word["text"] for word in heard["words"]] == ["sikuel", "öğren."]
    assert isinstance(heard["seed"], int)
    assert page.evaluate(f"voice.readings('SQL', {{ {lexicon} }})")[0]["spoken"] == "sikuel"


def test_the_manuals_examples_run(page):
    manual = (Path(__file__).parents[2] / "docs/browser.md").read_text("utf-8")
    code = "".join(re.findall(r"```js\n(.*?)```", manual, re.DOTALL)).replace('"./', f'"{page.url}/../')
    script = "async (code) => (await import(URL.createObjectURL(new Blob([code], { type: 'text/javascript' })))).last"
    assert page.evaluate(script, code + "export const last = [speech.words.at(-1).text, playsAt > 1];") == [
        "buluşalım.",
        True,
    ]
