/** @typedef {"input" | "file" | "failed"} ErrorKind A bad setting, a bad or unreachable file, or anything else. */

/** A problem to show: one line with the cause and, where there is one, the remedy. */
export class AvazError extends Error {
  /**
   * @param {ErrorKind} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.name = "AvazError";
    this.kind = kind;
  }
}

/** @param {unknown} error */
export function describe(error) {
  if (error instanceof SyntaxError) return error.message.replace(/\s+/g, " "); // it quotes the file's own lines
  return (error instanceof Error ? error.message : String(error)).trim().split("\n").at(-1) ?? "";
}

/**
 * Blames a file for whatever goes wrong in `work`.
 * @template T
 * @param {string} name
 * @param {() => T | Promise<T>} work
 * @returns {Promise<T>}
 */
export async function blaming(name, work) {
  try {
    return await work();
  } catch (error) {
    throw new AvazError("file", `${name} is damaged or doesn't match the other files: ${describe(error)}`);
  }
}
