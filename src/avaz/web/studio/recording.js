// One take as it arrives: its sound, its loudness, and when each written word is heard.

import { unitOffsets } from "./text.js";

/** @import {Chunk, Order, Speaker, Take, Word} from "./speaker.js" */

/**
 * @typedef {object} Stop One written word or number.
 * @property {number} from In UTF-16 units.
 * @property {number} to
 * @property {number} start In seconds.
 * @property {string} spoken
 */

export const SAMPLES_PER_PEAK = 512;
const PAGE = 2 ** 16;
const FULL_SCALE = 32767;

export class Recording {
  sampleRate = 0;
  length = 0;
  /** @type {number[]} */
  peaks = [];
  /** @type {Stop[]} */
  stops = [];
  ended = false;
  failed = false;
  /** @type {Int16Array[]} Half the memory of floats, and growing never copies. */
  #pages = [];
  /** @type {Word[]} */
  #words = [];
  #offsets;
  #abort = new AbortController();

  /**
   * @param {Speaker} speaker
   * @param {Order} order
   * @param {() => void} onGrowth
   */
  constructor(speaker, order, onGrowth) {
    this.order = order;
    this.#offsets = unitOffsets(order.text);
    /** @type {Promise<Take>} */
    this.whole = this.#record(speaker, onGrowth);
  }

  get seconds() {
    return this.length && this.length / this.sampleRate;
  }

  /** A guess until the take has ended, so that the waveform keeps its scale as it fills. */
  get expectedSeconds() {
    const last = this.#words.at(-1);
    if (this.ended || !last?.span[1]) return this.seconds;
    return Math.max(this.seconds, (last.end * (this.#offsets.length - 1)) / last.span[1]);
  }

  cancel() {
    this.#abort.abort();
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  samples(from, to) {
    const samples = new Float32Array(to - from);
    for (let at = from; at < to; at++) samples[at - from] = (this.#pages[at >> 16]?.[at % PAGE] ?? 0) / FULL_SCALE;
    return samples;
  }

  /**
   * The index of the last word begun by then, or -1.
   * @param {number} seconds
   */
  stopAt(seconds) {
    let [low, high] = [0, this.stops.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.stops[middle]?.start ?? 0) <= seconds + 0.001) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /**
   * @param {Speaker} speaker
   * @param {() => void} onGrowth
   */
  async #record(speaker, onGrowth) {
    try {
      for await (const chunk of speaker.stream(this.order, this.#abort.signal)) {
        this.#addWords(chunk.words);
        this.#addSound(chunk);
        onGrowth();
      }
      this.#abort.signal.throwIfAborted();
    } catch (error) {
      this.failed = true;
      throw error;
    } finally {
      this.ended = true;
    }
    const { order, sampleRate } = this;
    return { order, sampleRate, words: this.#words, audio: () => this.samples(0, this.length) };
  }

  /** @param {Word[]} words */
  #addWords(words) {
    for (const word of words) {
      this.#words.push(word);
      const [from = 0, to = 0] = word.span.map((at) => this.#offsets[at]);
      const last = this.stops.at(-1);
      if (last && from < last.to) {
        last.to = Math.max(last.to, to);
        last.spoken += ` ${word.text}`;
      } else if (from < to) {
        this.stops.push({ from, to, start: word.start, spoken: word.text });
      }
    }
  }

  /** @param {Chunk} chunk */
  #addSound({ audio, sampleRate }) {
    this.sampleRate = sampleRate;
    const { peaks } = this;
    let at = this.length;
    let page = this.#pages.at(-1);
    for (let index = 0; index < audio.length; index++, at++) {
      const sample = audio[index] ?? 0;
      if (!page || at % PAGE === 0) this.#pages.push((page = new Int16Array(PAGE)));
      page[at % PAGE] = Math.round(sample * FULL_SCALE);
      if (at % SAMPLES_PER_PEAK === 0) peaks.push(0);
      if (sample > (peaks[peaks.length - 1] ?? 0)) peaks[peaks.length - 1] = sample;
    }
    this.length = at;
  }
}
