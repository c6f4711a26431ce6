// The reader's own readings: kept in the browser, shared by its tabs, and saved as a lexicon file.

import { part, saveFile } from "./dom.js";
import { describe, warn } from "./notice.js";
import { glossItem } from "./readings.js";
import { keep, recall } from "./store.js";
import { say } from "./strings.js";

/** @import {Speaker} from "./speaker.js" */

// The form's patterns keep out what a line of this file could not hold.
const LEXICON_HEADER = "# avaz lexicon 1\n";

const dialog = part("correction", HTMLDialogElement);
const writtenField = part("written", HTMLInputElement);
const spokenField = part("spoken", HTMLInputElement);
const problem = part("correction-error", HTMLElement);
const remove = part("correction-remove", HTMLButtonElement);

export class Corrections {
  #entries = stored();
  #editing = "";
  #speaker;
  #onChange;

  /**
   * @param {Speaker} speaker
   * @param {() => void} onChange
   */
  constructor(speaker, onChange) {
    this.#speaker = speaker;
    this.#onChange = onChange;
    part("correction-cancel", HTMLButtonElement).onclick = () => dialog.close();
    part("save-lexicon", HTMLButtonElement).onclick = () => this.#download();
    remove.onclick = () => this.#adopt(this.#others());
    part("correction-form", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      void this.#submit();
    };
    window.addEventListener("storage", ({ key }) => {
      if (!key?.endsWith("corrections")) return;
      this.#entries = stored();
      this.render();
      onChange();
    });
  }

  get lexicon() {
    return Object.fromEntries(this.#entries);
  }

  /**
   * @param {string} written
   * @param {string} [spoken]
   */
  edit(written, spoken = "") {
    this.#editing = writtenField.value = tidy(written);
    spokenField.value = this.#entries.get(this.#editing) ?? spoken;
    remove.hidden = !this.#entries.has(this.#editing);
    problem.textContent = "";
    dialog.showModal();
    const first = written ? spokenField : writtenField;
    first.focus();
    first.select();
  }

  render() {
    const items = Array.from(this.#entries, ([word, spoken]) => glossItem(word, spoken, () => this.edit(word)));
    part("corrections", HTMLElement).replaceChildren(...items);
    part("own", HTMLElement).hidden = !items.length;
  }

  #others() {
    return new Map(Array.from(this.#entries).filter(([written]) => written !== this.#editing));
  }

  async #submit() {
    const written = tidy(writtenField.value);
    const entries = this.#others().set(written, tidy(spokenField.value));
    try {
      // One entry that avaz refuses would otherwise stop every later text.
      const script = { text: written, lexicon: Object.fromEntries(entries) };
      await this.#speaker.readings(script, new AbortController().signal);
    } catch (error) {
      problem.textContent = describe(error);
      return;
    }
    if (dialog.open) this.#adopt(entries);
  }

  /** @param {Map<string, string>} entries */
  #adopt(entries) {
    this.#entries = entries;
    dialog.close();
    const wasInList = part("corrections", HTMLElement).contains(document.activeElement);
    this.render();
    if (wasInList) part("correct", HTMLButtonElement).focus();
    this.#onChange();
    if (!keep("localStorage", "corrections", JSON.stringify(Array.from(entries)))) warn(say("notKept"));
  }

  #download() {
    const lines = Array.from(this.#entries, ([written, spoken]) => `${written} = ${spoken}\n`);
    saveFile(new Blob([LEXICON_HEADER, ...lines], { type: "text/plain" }), "avaz-lexicon.txt");
  }
}

/** @param {string} text */
function tidy(text) {
  return text.toWellFormed().trim().replace(/\s+/g, " ");
}

/** @returns {Map<string, string>} */
function stored() {
  try {
    return new Map(JSON.parse(recall("localStorage", "corrections") ?? "[]"));
  } catch {
    return new Map();
  }
}
