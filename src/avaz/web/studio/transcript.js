// The text while it is heard. A marker moves behind it and the text itself is never touched, so a long one costs
// no more per word than a short one, and a selection or a screen reader keeps its place.

import { make, part, setText } from "./dom.js";
import { differs, withoutOuterMarks, wordAround } from "./text.js";

/** @import {Stop} from "./recording.js" */

// To the end of a line, or in a very long one to the end of a sentence or word.
const PASSAGE = /[^]{1,1000}(?:[^\n]{0,3000}(?:\n|$)|[^\n]{0,1000}?[.!?…] (?=\p{Lu})|\S{0,100} ?)/gu;
const HANDS_OFF_MS = 4000;

const view = part("transcript", HTMLElement);
const leaf = part("leaf", HTMLElement);
const marker = part("marker", HTMLElement);
const gloss = part("gloss", HTMLElement);

export class Transcript {
  #text = "";
  /** @type {{from: number, node: Text}[]} */
  #passages = [];
  /** @type {Stop | undefined} */
  #lit;
  #scrolledAt = -Infinity;

  /** @param {(offset: number) => void} onPick */
  constructor(onPick) {
    view.onclick = (event) => {
      const word = this.#wordUnder(event);
      if (word && getSelection()?.isCollapsed) onPick(word.from);
    };
    view.onpointermove = (event) => {
      const word = event.pointerType === "mouse" ? this.#wordUnder(event) : undefined;
      tint("pointed", word && this.#range(word.from, word.to));
    };
    view.onpointerleave = () => tint("pointed");
    for (const type of ["wheel", "touchmove", "pointerdown"]) {
      view.addEventListener(type, () => (this.#scrolledAt = performance.now()), { passive: true });
    }
    new ResizeObserver(() => this.#place()).observe(leaf);
  }

  /** @param {string} text */
  show(text) {
    this.light(undefined);
    this.#text = text;
    this.#passages = Array.from(text.matchAll(PASSAGE), (match) => ({ from: match.index, node: new Text(match[0]) }));
    part("passages", HTMLElement).replaceChildren(...this.#passages.map(({ node }) => make("p", {}, node)));
  }

  /** @param {Stop | undefined} stop */
  light(stop) {
    if (stop === this.#lit) return;
    this.#lit = stop;
    const passage = stop && this.#passageAt(stop.from);
    const paragraph = passage?.node.parentElement;
    if (!paragraph?.matches(".current")) {
      view.querySelector(".current")?.classList.remove("current");
      paragraph?.classList.add("current");
    }
    tint("heard", passage && this.#range(passage.from, stop.to));
    const telling = stop && differs(this.#text.slice(stop.from, stop.to), stop.spoken);
    setText(gloss, telling ? withoutOuterMarks(stop.spoken) : "");
    this.#place();
    this.#follow();
  }

  /** After a seek, go to the word even if the reader had scrolled away. */
  followAgain() {
    this.#scrolledAt = -Infinity;
  }

  /** The selection, or else the lit word. */
  get chosen() {
    const selection = getSelection();
    if (selection?.toString().trim() && view.contains(selection.anchorNode)) return selection.toString();
    return this.#lit ? this.#text.slice(this.#lit.from, this.#lit.to) : "";
  }

  #place() {
    const page = leaf.getBoundingClientRect();
    const range = this.#lit && this.#range(this.#lit.from, this.#lit.to);
    const lines = Array.from(range?.getClientRects() ?? []).filter(({ width }) => width > 0);
    while (marker.children.length > lines.length) marker.lastElementChild?.remove();
    lines.forEach((line, index) => {
      const bar = /** @type {HTMLElement} */ (marker.children[index] ?? marker.appendChild(make("div")));
      const top = `${Math.round(line.top - page.top)}px`;
      bar.classList.toggle("gliding", bar.style.top === top);
      const [left, width] = [`${line.left - page.left - 4}px`, `${line.width + 8}px`];
      Object.assign(bar.style, { top, left, width, height: `${line.height}px` });
    });
    const [first] = lines;
    if (first && gloss.textContent) {
      const centred = first.left - page.left + (first.width - gloss.offsetWidth) / 2;
      gloss.style.left = `${Math.max(-4, Math.min(centred, page.width - gloss.offsetWidth))}px`;
      const above = first.top - page.top - gloss.offsetHeight + 3;
      const below = (lines.at(-1) ?? first).bottom - page.top - 1;
      gloss.style.top = `${above > 0 ? above : below}px`;
    }
  }

  #follow() {
    const bar = marker.firstElementChild;
    if (!(bar instanceof HTMLElement) || performance.now() - this.#scrolledAt < HANDS_OFF_MS) return;
    const top = bar.offsetTop - view.scrollTop;
    if (top >= 0 && top + 2.5 * bar.offsetHeight < view.clientHeight) return;
    const far = Math.abs(top) > 3 * view.clientHeight;
    view.scrollTo({ top: bar.offsetTop - view.clientHeight / 4, behavior: far ? "instant" : "auto" });
  }

  /** @param {MouseEvent} event */
  #wordUnder({ clientX: x, clientY: y }) {
    const caret = document.caretPositionFromPoint?.(x, y);
    const older = caret ? null : document.caretRangeFromPoint?.(x, y);
    const passage = this.#passages.find(({ node }) => node === (caret?.offsetNode ?? older?.startContainer));
    if (!passage) return undefined;
    return wordAround(this.#text, passage.from + (caret?.offset ?? older?.startOffset ?? 0));
  }

  /** @param {number} offset */
  #passageAt(offset) {
    return this.#passages.findLast(({ from }) => from <= offset);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #range(from, to) {
    const [first, last] = [this.#passageAt(from), this.#passageAt(to - 1)];
    if (!first || !last) return undefined;
    const range = new Range();
    range.setStart(first.node, from - first.from);
    range.setEnd(last.node, to - last.from);
    return range;
  }
}

/**
 * @param {string} name
 * @param {Range} [range]
 */
function tint(name, range) {
  if (range) CSS.highlights?.set(name, new Highlight(range));
  else CSS.highlights?.delete(name);
}
