// A piece being spoken: its pause, level, fade and word times, as in `avaz.engine.request`.

import { clamp, FRAME_RATE, roundHalfToEven } from "./timeline.js";

const FADE_SECONDS = 0.008;

/**
 * @typedef {object} Piece What a voice says in one breath.
 * @property {{text: string, span: [number, number]}[]} words None, if it carries only a pause or marks.
 * @property {number} pause Seconds of silence before it.
 * @property {number} speed
 * @property {number} gainDb
 * @property {[name: string, beforeWord: number][]} marks
 */

/**
 * @typedef {object} Word
 * @property {string} text The spoken form.
 * @property {number} start Seconds from the start of the audio.
 * @property {number} end
 * @property {[number, number]} span Where it was written, in code points.
 */

/** @typedef {{name: string, time: number}} Mark */

export class Passage {
  /**
   * @param {Piece} piece
   * @param {number[]} wordFrames
   * @param {number} sampleRate
   */
  constructor(piece, wordFrames, sampleRate) {
    this.piece = piece;
    this.wordFrames = wordFrames;
    this.sampleRate = sampleRate;
    this.pause = roundHalfToEven(piece.pause * sampleRate);
    this.samplesLeft = (wordFrames.reduce((sum, frames) => sum + frames, 0) * sampleRate) / FRAME_RATE;
  }

  /**
   * Its words and marks, when its pause begins `start` seconds into the audio.
   * @param {number} start
   * @returns {{words: Word[], marks: Mark[]}}
   */
  timings(start) {
    start += this.pause / this.sampleRate;
    let frames = 0;
    const edges = [0, ...this.wordFrames].map((more) => Number((start + (frames += more) / FRAME_RATE).toFixed(3)));
    return {
      words: this.piece.words.map(({ text, span }, i) => ({ text, start: edges[i], end: edges[i + 1], span })),
      marks: this.piece.marks.map(([name, before]) => ({ name, time: edges[before] })),
    };
  }

  /**
   * Gives the next chunk its level and fade, in place.
   * @param {Float32Array} audio
   */
  shape(audio) {
    if (this.piece.gainDb) {
      const gain = 10 ** (this.piece.gainDb / 20);
      for (let i = 0; i < audio.length; i++) audio[i] = clamp(audio[i] * gain, -1, 1);
    }
    const fade = roundHalfToEven(FADE_SECONDS * this.sampleRate);
    for (let i = Math.max(0, this.samplesLeft - fade); i < audio.length; i++) {
      audio[i] *= Math.sin((0.5 * Math.PI * (this.samplesLeft - 1 - i)) / fade) ** 2;
    }
    this.samplesLeft -= audio.length;
  }
}
