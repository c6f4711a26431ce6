// `avaz.models.ema.timeline`, restated. The tests hold it to Python's, bit for bit.

const { fround } = Math;
const MAX_WORD_FRAMES = 250;
const UNKNOWN_LETTER = 1;
export const LETTERS_PER_PIECE = 180;
export const FRAME_RATE = 25;

/** @typedef {{position: number[], word: number[]}} Places Positions count letters. */

/**
 * @param {string[]} vocab
 * @param {string} text
 */
export function letterIds(vocab, text) {
  return Array.from(text, (letter) => (vocab.includes(letter) ? vocab.lastIndexOf(letter) : UNKNOWN_LETTER));
}

/**
 * @param {string} text Words between single spaces.
 * @param {Float32Array} durations The frames for each letter at speed 1.
 * @param {number} speed
 */
export function layOut(text, durations, speed) {
  /** @type {{wordFrames: number[], letters: Places, frames: Places}} */
  const timeline = { wordFrames: [], letters: { position: [], word: [] }, frames: { position: [], word: [] } };
  const paced = durations.map((duration) => duration / fround(speed));
  let elapsed = 0;
  const ends = paced.map((duration) => (elapsed += duration));

  let first = 0;
  for (const [word, spelling] of text.split(" ").entries()) {
    const own = paced.subarray(first, first + [...spelling].length + 1); // a word owns the space after it
    /** @type {(places: Places, share: number) => void} */
    const place = (places, share) => {
      places.position.push(fround(first + fround(fround(share) * own.length)));
      places.word.push(word);
    };

    const total = own.reduce((sum, duration) => fround(sum + duration), 0);
    const start = fround(ends[first] - own[0]);
    for (const [i, duration] of own.entries()) {
      const middle = fround(fround(ends[first + i] - start) - 0.5 * duration);
      place(timeline.letters, clamp(middle / total, 0, 1));
    }
    const frames = clamp(roundHalfToEven(total), 1, MAX_WORD_FRAMES);
    for (let frame = 0; frame < frames; frame++) place(timeline.frames, frame / frames);
    timeline.wordFrames.push(frames);
    first += own.length;
  }
  return timeline;
}

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {number} value */
export function roundHalfToEven(value) {
  const nearest = Math.round(value);
  return nearest - value === 0.5 && nearest % 2 ? nearest - 1 : nearest;
}
