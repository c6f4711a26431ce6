// Plain facts about strings. How a text is read is Python's business.

/**
 * Python's spans count code points; JavaScript counts UTF-16 units, two for an emoji.
 * @param {string} text
 * @returns {number[]} The UTF-16 offset of each code point, and of the end.
 */
export function unitOffsets(text) {
  const offsets = [0];
  let at = 0;
  for (const character of text) offsets.push((at += character.length));
  return offsets;
}

/**
 * Whether a reading tells more than the written form does.
 * @param {string} written
 * @param {string} spoken
 */
export function differs(written, spoken) {
  const bare = (/** @type {string} */ text) => text.normalize().toLocaleLowerCase("tr").replace(/\p{P}/gu, "").trim();
  return bare(written) !== bare(spoken);
}

/** @param {string} text */
export function withoutOuterMarks(text) {
  return text.replace(/^[\s"'“‘«(]+|[\s"'”’»),.;:!?…]+$/g, "");
}

/**
 * UTF-8, UTF-16 or Windows-1254, which are what Turkish is saved in. Browsers have no detector to call.
 * @param {Uint8Array} bytes
 * @param {boolean} whole False for a file's start, which may end inside a letter.
 * @returns {string | null} Null for a file that is not text.
 */
export function decodeFile(bytes, whole) {
  const zero = bytes.indexOf(0);
  let encodings = ["utf-8", "windows-1254"];
  if (bytes[0] === 0xff && bytes[1] === 0xfe) encodings = ["utf-16le"];
  else if (bytes[0] === 0xfe && bytes[1] === 0xff) encodings = ["utf-16be"];
  else if (zero >= 0) encodings = [zero % 2 ? "utf-16le" : "utf-16be"];
  for (const encoding of encodings) {
    try {
      const text = new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream: !whole });
      return /^%PDF-|^\{\\rtf|[\0-\x08\x0e-\x19]/.test(text) ? null : text;
    } catch {
      continue;
    }
  }
  return null;
}

/**
 * @param {string} text
 * @param {number} offset
 */
export function wordAround(text, offset) {
  const before = /\S*$/.exec(text.slice(Math.max(0, offset - 60), offset))?.[0] ?? "";
  const after = /^\S*/.exec(text.slice(offset, offset + 60))?.[0] ?? "";
  return before || after ? { from: offset - before.length, to: offset + after.length } : undefined;
}
