// A loaded voice: what a page speaks with.

import { checkFragment, checkScript, chosenSeed, plainLexicon, refusal } from "./arguments.js";
import { AvazError } from "./errors.js";
import { Passage } from "./passage.js";
import { readAhead } from "./read-ahead.js";
import { attempt } from "./store.js";
import { FRAME_RATE, LETTERS_PER_PIECE } from "./timeline.js";

/** @import { Lexicon } from "./arguments.js" */
/** @import { Remote } from "./calls.js" */
/** @import { VoiceFiles } from "./catalog.js" */
/** @import { Mark, Piece, Word } from "./passage.js" */
/** @import { Synthesizer } from "./synthesizer.js" */
/** @import { TextMethods } from "./text-worker.js" */

const AHEAD_SECONDS = 5; // a stream that isn't being read stops this far ahead

/** @typedef {string | Iterable<string> | AsyncIterable<string>} Script A text, or its fragments as they come. */

/**
 * @typedef {object} Options
 * @property {number} [speed] From 0.25 to 4.
 * @property {number | bigint | null} [seed] Picks the take. Random by default.
 * @property {Lexicon} [lexicon]
 * @property {boolean} [ssml]
 * @property {boolean} [eager] Speak the first clause without waiting for the rest of its sentence.
 * @property {AbortSignal} [signal]
 */

/**
 * @typedef {object} Chunk
 * @property {Float32Array<ArrayBuffer>} audio Mono, in [-1, 1].
 * @property {number} sampleRate
 * @property {Word[]} words Those not yet given. A word comes no later than its first sample.
 * @property {Mark[]} marks
 */

/** @typedef {Chunk & {duration: number, seed: number | bigint, wav: () => Promise<Blob>}} Speech */

/** @typedef {{span: [number, number], written: string, spoken: string, rule: string, doubtful: boolean}} Reading */

export class Voice {
  #readers = 0;
  #text;
  #synthesizer;
  #vocab;
  #closer;

  /**
   * Use `load`.
   * @param {VoiceFiles} files
   * @param {Remote<TextMethods>} text
   * @param {Synthesizer} synthesizer
   * @param {AbortController} closer
   */
  constructor({ manifest, meta }, text, synthesizer, closer) {
    this.name = manifest?.name ?? "";
    this.license = manifest?.license ?? "unknown";
    this.credit = manifest?.credit ?? "";
    this.sampleRate = meta.sample_rate;
    this.#vocab = meta.vocab;
    this.#text = text;
    this.#synthesizer = synthesizer;
    this.#closer = closer;
  }

  /** Where the graphs run now. */
  get runtime() {
    const { backend, precision, threads } = this.#synthesizer;
    return { backend, precision, threads: backend === "wasm" ? threads : 1 };
  }

  /**
   * @param {Script} text
   * @param {Options} [options]
   * @returns {Promise<Speech>}
   */
  async say(text, options = {}) {
    const stream = this.#open(text, options, false);
    const chunks = [];
    for await (const chunk of stream) chunks.push(chunk);
    const audio = new Float32Array(chunks.reduce((sum, chunk) => sum + chunk.audio.length, 0));
    let filled = 0;
    for (const chunk of chunks) {
      audio.set(chunk.audio, filled);
      filled += chunk.audio.length;
    }
    return {
      audio,
      sampleRate: this.sampleRate,
      duration: audio.length / this.sampleRate,
      seed: stream.seed,
      words: chunks.flatMap((chunk) => chunk.words),
      marks: chunks.flatMap((chunk) => chunk.marks),
      wav: () => this.wav(audio),
    };
  }

  /**
   * Audio as it is made. Leaving the loop, or the signal, stops the work.
   * @param {Script} text
   * @param {Options} [options]
   */
  stream(text, options = {}) {
    return this.#open(text, options, true);
  }

  /**
   * How each part of a text will be read, as `avaz.text.explain` tells it.
   * @param {string} text
   * @param {Pick<Options, "lexicon">} [options]
   * @returns {Promise<Reading[]>}
   */
  async readings(text, { lexicon = {} } = {}) {
    return this.#text.call("python", "readings", text, plainLexicon(lexicon));
  }

  /**
   * @param {string} text
   * @param {Word[]} words
   * @param {"srt" | "vtt"} format
   * @returns {Promise<string>}
   */
  async subtitles(text, words, format) {
    if (typeof text !== "string") throw refusal("subtitles() takes the whole text as a string", text);
    if (!Array.isArray(words)) throw refusal("subtitles() takes an array of words", words, "Pass `speech.words`.");
    return this.#text.call("python", "subtitles", text, words, format);
  }

  /** @param {Float32Array} audio */
  async wav(audio) {
    if (!(audio instanceof Float32Array)) throw refusal("wav() takes a Float32Array", audio, "Pass `speech.audio`.");
    return this.#text.call("wav", audio, this.sampleRate);
  }

  /** Stops the workers. Open requests fail. */
  close() {
    this.#closer.abort(new AvazError("failed", "This voice is closed. Load it again."));
  }

  /**
   * @param {Script} text
   * @param {Options} options
   * @param {boolean} live Whether somebody listens as it is made.
   */
  #open(text, { speed = 1, seed: wanted, signal, ...reading }, live) {
    checkScript(text);
    if (!Number.isFinite(speed)) throw refusal("speed must be a number", speed);
    const seed = chosenSeed(wanted);
    reading.lexicon = plainLexicon(reading.lexicon);
    const chunks = this.#speak(this.#read(text, speed, reading), seed, live);
    return Object.assign(readAhead(chunks, AHEAD_SECONDS * this.sampleRate, signal), { seed });
  }

  /**
   * @param {Script} text
   * @param {number} speed
   * @param {Omit<Options, "speed" | "seed" | "signal">} options
   * @returns {AsyncGenerator<Piece>}
   */
  async *#read(text, speed, options) {
    const id = this.#readers++;
    /** @type {(name: string, ...args: unknown[]) => Promise<any>} */
    const python = (name, ...args) => this.#text.call("python", name, id, ...args);
    /** @param {Piece | null} piece */
    async function* from(piece) {
      for (; piece; piece = await python("next_piece")) yield piece;
    }
    const whole = typeof text === "string";
    try {
      yield* from(await python("begin", whole ? text : null, this.#vocab, LETTERS_PER_PIECE, speed, options));
      if (whole) return;
      for await (const fragment of text) yield* from(await python("feed", checkFragment(fragment)));
      yield* from(await python("feed", null));
    } finally {
      attempt(() => python("drop"));
    }
  }

  /**
   * @param {AsyncGenerator<Piece>} pieces
   * @param {number | bigint} seed
   * @param {boolean} live
   * @returns {AsyncGenerator<Chunk>}
   */
  async *#speak(pieces, seed, live) {
    const { sampleRate } = this;
    let [index, delivered, heardUntil] = [0, 0, 0];
    /** @type {(audio: Float32Array<ArrayBuffer>, timings?: Pick<Chunk, "words" | "marks">) => Chunk} */
    const chunk = (audio, timings = { words: [], marks: [] }) => {
      delivered += audio.length;
      heardUntil = Math.max(heardUntil, performance.now() / 1000) + audio.length / sampleRate;
      return { audio, sampleRate, ...timings };
    };
    // A chunk no longer than what the listener still has to hear is in time, however slow the device.
    const framesInHand = () => (live ? (heardUntil - performance.now() / 1000) * FRAME_RATE : Infinity);

    for await (const piece of pieces) {
      const text = piece.words.map((word) => word.text).join(" ");
      const take = text ? await this.#synthesizer.begin({ text, speed: piece.speed, seed, index: index++ }) : null;
      try {
        const passage = new Passage(piece, take?.wordFrames ?? [], sampleRate);
        /** @type {Pick<Chunk, "words" | "marks"> | undefined} */
        let timings = passage.timings(delivered / sampleRate);
        if (passage.pause || !take) {
          yield chunk(new Float32Array(passage.pause), timings);
          timings = undefined;
        }
        for (; take && passage.samplesLeft > 0; timings = undefined) {
          const audio = await take.next(framesInHand());
          passage.shape(audio);
          yield chunk(audio, timings);
        }
      } finally {
        take?.drop();
      }
    }
  }
}
