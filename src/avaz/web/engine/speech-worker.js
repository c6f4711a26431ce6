// Runs the graphs, away from the page's thread.

import { answer, scriptUrl } from "./calls.js";
import { Network } from "./network.js";

/** @import { Loaded, Meta } from "./catalog.js" */
/** @import { Order, Runtime, Take } from "./network.js" */

/** @type {Network} */
let network;
/** @type {Map<number, Take>} */
const takes = new Map();
/** @type {((error: Error) => void) | undefined} */
let interrupt;
/** @type {Error | undefined} */
let loss;

/**
 * Work on a lost GPU may never end, or end in silence.
 * @template T
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
function unlessGpuIsLost(work) {
  return new Promise((resolve, reject) => {
    interrupt = reject;
    if (loss) reject(loss);
    else work().then(resolve, reject);
  });
}

const methods = {
  /**
   * @param {Record<string, Loaded>} files
   * @param {{meta: Meta, lag: number, backend: "wasm" | "webgpu", threads: number}} settings
   */
  async load(files, { meta, lag, backend, threads }) {
    /** @type {Runtime} */
    const ort = await import(/* @vite-ignore */ /* webpackIgnore: true */ scriptUrl(files.script.content));
    ort.env.logLevel = "error";
    ort.env.wasm.numThreads = threads;
    ort.env.wasm.wasmPaths = { mjs: scriptUrl(files.glue.content) };
    ort.env.wasm.wasmBinary = await files.binary.content.arrayBuffer();
    network = await Network.load(ort, files, meta, lag, backend);
    ort.env.wasm.wasmBinary = undefined;
    if (backend === "webgpu") {
      /** @type {GPUDevice} */
      const device = await ort.env.webgpu.device;
      /** @param {string} why */
      const lose = (why) => interrupt?.((loss ??= new Error(`The GPU failed: ${why}`)));
      device.lost.then(({ message }) => lose(message));
      device.addEventListener("uncapturederror", ({ error }) => lose(error.message));
    }
    await unlessGpuIsLost(() => network.warmUp());
  },

  /**
   * Does all but decode a piece, and tells how many frames each of its words lasts.
   * @param {number} id
   * @param {Order} order
   */
  async begin(id, order) {
    const take = await unlessGpuIsLost(() => network.begin(order));
    takes.set(id, take);
    return take.wordFrames;
  },

  /**
   * @param {number} id
   * @param {number} frames
   */
  async next(id, frames) {
    const take = /** @type {Take} */ (takes.get(id));
    return { audio: await unlessGpuIsLost(() => network.next(take, frames)) };
  },

  /** @param {number} id */
  drop(id) {
    takes.delete(id);
  },
};

/** @typedef {typeof methods} SpeechMethods */

answer(methods);
