"""The studio as a test uses it, with a tap on what goes to the loudspeaker."""

import base64

import numpy as np
from playwright.sync_api import expect

PATIENCE_MS = 60_000
RATE = 48000

TAP = """
window.stretches = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  stretches.push({when, late: this.context.currentTime > when, samples: this.buffer.getChannelData(0).slice()});
  return start.call(this, when);
};
"""
WORD_BOX = """(word) => {
  const node = [...document.querySelectorAll("#passages p")].find((p) => p.textContent.includes(word)).firstChild;
  const range = new Range();
  range.setStart(node, node.data.indexOf(word));
  range.setEnd(node, node.data.indexOf(word) + word.length);
  return range.getBoundingClientRect().toJSON();
}"""
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.fromBase64(bytes)], name));
  document.querySelector("main").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


class Studio:
    def __init__(self, browser, url, prepare=lambda page: None, locale="en-GB", **options):
        self.page = page = browser.new_context(locale=locale, **options).new_page()
        self.faults = faults = []
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(TAP)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url))
        prepare(page)
        page.goto(url)

    def ready(self):
        expect(self.page.locator("#voice")).not_to_be_empty()
        return self

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def listen(self, text=None):
        if text is not None:
            self.page.fill("#text", text)
        self.page.click("#play")
        self.wait("playing")

    def wait(self, state):
        self.page.wait_for_selector(f"body[data-state={state}]", state="attached")

    def expect_notice(self, words):
        expect(self.page.locator("#notice")).to_be_visible()
        expect(self.page.locator("#notice")).to_contain_text(words)

    def box_of(self, word):
        return self.page.evaluate(WORD_BOX, word)

    def click_word(self, word):
        box = self.box_of(word)
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def expect_lit(self, word):
        """The marker comes to lie behind the word, and behind no more than its punctuation besides."""
        self.page.wait_for_function(
            f"""(word) => {{
              const [box, bar] = [({WORD_BOX})(word), document.querySelector("#marker div")?.getBoundingClientRect()];
              return bar && Math.abs(bar.top - box.top) < 2 && Math.abs(box.left - bar.left - 4) < 1
                && bar.right >= box.right && bar.right < box.right + 16;
            }}""",
            arg=word,
        )

    @property
    def position(self):
        return float(self.page.input_value("#position"))

    def played(self):
        """Each stretch sent to the loudspeaker since the last call: its first sample's time, and its samples."""
        stretches = self.page.evaluate(
            "stretches.splice(0).map(({when, samples}) => [when, new Uint8Array(samples.buffer).toBase64()])"
        )
        return [(when * RATE, np.frombuffer(base64.b64decode(data), np.float32)) for when, data in stretches]

    def drop(self, name, data):
        self.page.evaluate(DROP, [name, base64.b64encode(data).decode()])

    def download(self, button):
        with self.page.expect_download() as download:
            if button.isupper():
                self.press("Download")
            self.press(button)
        return download.value

    def correct(self, written, spoken):
        self.press("Correct a word")
        self.page.get_by_label("Written").fill(written)
        self.page.get_by_label("Spoken").fill(spoken)
        self.press("Save")


def assert_same_sound(heard, samples):
    assert len(heard) == len(samples)
    assert np.abs(heard - samples).max() < 3 / 32767
