// Calls from the page to a worker. A worker answers them one at a time, in order.

import { AvazError, describe } from "./errors.js";

/** @typedef {Record<string, (...args: any[]) => any>} Methods */

/** @template {Methods} M */
export class Remote {
  /** @type {PromiseWithResolvers<any>[]} */
  #waiting = [];
  /** @type {unknown} */
  #stopped;
  #worker;

  /**
   * @param {Worker} worker
   * @param {string} name Its script.
   */
  constructor(worker, name) {
    this.#worker = worker;
    worker.onmessage = ({ data }) => {
      const caller = this.#waiting.shift();
      if (data.kind) caller?.reject(new AvazError(data.kind, data.message));
      else caller?.resolve(data.result);
    };
    worker.onerror = (event) => {
      event.preventDefault();
      const unloaded = new AvazError("file", `${name}, or a script that it imports, could not be loaded.`);
      this.stop(event.message ? new AvazError("failed", `${name} stopped: ${event.message}`) : unloaded);
    };
  }

  /**
   * @template {keyof M} Name
   * @param {Name} method
   * @param {Parameters<M[Name]>} args
   * @returns {Promise<Awaited<ReturnType<M[Name]>>>}
   */
  async call(method, ...args) {
    if (this.#stopped) throw this.#stopped;
    this.#worker.postMessage({ method, args });
    const caller = Promise.withResolvers();
    this.#waiting.push(caller);
    return caller.promise;
  }

  /** @param {unknown} reason What the open calls, and all later ones, reject with. */
  stop(reason) {
    this.#stopped ??= reason;
    this.#worker.terminate();
    for (const caller of this.#waiting.splice(0)) caller.reject(reason);
  }
}

/**
 * Makes this worker answer calls. A result's `audio` is moved, not copied.
 * @param {Methods} methods
 */
export function answer(methods) {
  let turn = Promise.resolve();
  self.onmessage = ({ data: { method, args } }) => {
    turn = turn.then(async () => {
      try {
        const result = await methods[method](...args);
        self.postMessage({ result }, { transfer: result?.audio ? [result.audio.buffer] : [] });
      } catch (error) {
        self.postMessage({ kind: error instanceof AvazError ? error.kind : "failed", message: describe(error) });
      }
    });
  };
}

/**
 * An address for a downloaded script. It works offline, and whatever type the host gave the file.
 * @param {Blob} script
 */
export function scriptUrl(script) {
  return URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
}
