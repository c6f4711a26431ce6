// Checks what a page passes in, where JavaScript would convert it silently or JSON would lose it.

import { AvazError } from "./errors.js";

/**
 * @param {string} rule
 * @param {unknown} value
 * @param {string} [remedy]
 */
export function refusal(rule, value, remedy) {
  return new AvazError("input", `${rule}, not ${shown(value)}${remedy ? `. ${remedy}` : ""}`);
}

/** @param {unknown} value */
function shown(value) {
  if (typeof value === "string") return JSON.stringify(value);
  return Object(value) === value ? Object.prototype.toString.call(value).slice("[object ".length, -1) : String(value);
}

/** @param {unknown} text */
export function checkScript(text) {
  if (Symbol.iterator in Object(text) || Symbol.asyncIterator in Object(text)) return;
  throw refusal("The text must be a string, or an iterable of strings", text);
}

/** @param {unknown} fragment */
export function checkFragment(fragment) {
  if (typeof fragment === "string") return fragment;
  const remedy = ArrayBuffer.isView(fragment) ? "Pipe bytes through a TextDecoderStream." : undefined;
  throw refusal("Each fragment of the text must be a string", fragment, remedy);
}

/** @param {number | bigint | null | undefined} seed Random, if there is none. */
export function chosenSeed(seed) {
  seed ??= Math.floor(Math.random() * 2 ** 31);
  if ((Number.isSafeInteger(seed) || typeof seed === "bigint") && seed >= 0) return seed;
  const isRounded = typeof seed === "number" && seed > Number.MAX_SAFE_INTEGER;
  throw refusal("seed must be a non-negative integer", seed, isRounded ? "Use a BigInt for one so large." : undefined);
}

/** @typedef {Record<string, string> | Map<string, string>} Lexicon Written words and how to say them. */

/** @param {Lexicon | undefined} lexicon */
export function plainLexicon(lexicon) {
  if (lexicon instanceof Map) return Object.fromEntries(lexicon);
  if (lexicon instanceof Promise) throw refusal("The lexicon must be an object or a Map", lexicon, "Await it first.");
  return lexicon;
}
