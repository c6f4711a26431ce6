// The one interface through which the studio speaks. `backend.js` supplies it: `export const speaker`.
// Every span counts code points, as Python does. Methods reject with a `SpeakerError` or the signal's reason.

/** @typedef {[start: number, end: number]} Span */

/**
 * @typedef {object} Voice
 * @property {string} id
 * @property {string} name
 */

/**
 * @typedef {object} Offer What a loaded speaker can do.
 * @property {Voice[]} voices The default comes first.
 * @property {string[]} audioFormats File extensions for `audioFile`, such as "wav".
 * @property {string[]} subtitleFormats File extensions for `subtitleFile`, such as "srt".
 * @property {number} maxCharacters The longest text, in code points.
 * @property {"server" | "device"} runsOn Where the text goes, which the page tells its reader.
 */

/**
 * @typedef {object} Progress
 * @property {number} loaded Bytes so far.
 * @property {number} total Bytes in all; 0 if unknown.
 */

/**
 * @typedef {object} Script A text and the reader's own corrections.
 * @property {string} text
 * @property {Record<string, string>} lexicon Written words and how to say them.
 */

/** @typedef {Script & {voice: string, speed: number, seed: number}} Order All that decides a take. */

/**
 * @typedef {object} Word
 * @property {string} text The spoken form.
 * @property {number} start Seconds from the start of the take.
 * @property {number} end
 * @property {Span} span Where it was written. The words that read one number share a span.
 */

/**
 * @typedef {object} Chunk
 * @property {Float32Array} audio Mono, in [-1, 1]. It may be empty.
 * @property {number} sampleRate The same in every chunk of a take.
 * @property {Word[]} words Those not yet given. A word comes no later than its first sample.
 */

/**
 * @typedef {object} Reading One item of `avaz.text.explain`.
 * @property {Span} span
 * @property {string} written
 * @property {string} spoken
 * @property {string} rule
 * @property {boolean} doubtful
 */

/**
 * @typedef {object} Take An order that has been spoken to its end.
 * @property {Order} order
 * @property {Word[]} words
 * @property {number} sampleRate
 * @property {() => Float32Array} audio Joins the chunks, for a speaker that would rather not speak again.
 */

/**
 * @typedef {object} Speaker
 * @property {(options: {key?: string, onProgress?: (progress: Progress) => void}) => Promise<Offer>} load
 *   Called before all else, and again after a failure or with a new API key.
 * @property {(order: Order, signal: AbortSignal) => AsyncIterable<Chunk>} stream
 * @property {(script: Script, signal: AbortSignal) => Promise<Reading[]>} readings In the order of their spans.
 * @property {(take: Take, format: string) => Promise<Blob>} audioFile
 * @property {(take: Take, format: string) => Promise<Blob>} subtitleFile
 */

/** @typedef {"key" | "busy" | "unreachable" | "input" | "failed"} Trouble */

/** The page words `trouble` in its reader's language, and shows `message` after it. */
export class SpeakerError extends Error {
  /**
   * @param {Trouble} trouble "key" makes the page ask for an API key.
   * @param {string} [message]
   */
  constructor(trouble, message = "") {
    super(message);
    this.name = "SpeakerError";
    this.trouble = trouble;
  }
}
