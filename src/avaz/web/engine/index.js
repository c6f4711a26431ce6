// avaz in the browser: Turkish text in, speech out, with no server.

import { refusal } from "./arguments.js";
import { Remote } from "./calls.js";
import { describeRuntimes, describeVoice, loadAll } from "./catalog.js";
import { AvazError } from "./errors.js";
import { Store } from "./store.js";
import { Synthesizer } from "./synthesizer.js";
import { Voice } from "./voice.js";

/** @import { Progress, Source } from "./store.js" */
/** @import { Wishes } from "./synthesizer.js" */
/** @import { TextMethods } from "./text-worker.js" */

export { AvazError, Voice };

const CHOICES = { backend: ["auto", "wasm", "webgpu"], precision: ["float32", "float16"] };
const MAX_THREADS = 32;

/**
 * @typedef {object} Loading
 * @property {string | URL} [packages] The folder of `onnxruntime-web` and `pyodide`. By default, the one above.
 * @property {(progress: Progress) => void} [onProgress]
 * @property {AbortSignal} [signal] Gives up loading.
 */

/**
 * @param {string | URL} folder Where `avaz export` wrote the voice, or where a port's graphs and `meta.json` are.
 * @param {Loading & Wishes} [options]
 */
export async function load(folder, { packages, onProgress, signal, ...wishes } = {}) {
  if (typeof folder !== "string" && !(folder instanceof URL)) {
    throw refusal("load() takes the address of a voice's folder first", folder);
  }
  checkWishes(wishes);
  signal?.throwIfAborted();
  const closer = new AbortController();
  const giveUp = () => closer.abort(signal?.reason);
  signal?.addEventListener("abort", giveUp);
  try {
    const store = new Store(closer.signal, onProgress);
    const [files, runtimes] = await Promise.all([
      describeVoice(store, asFolder(folder)),
      describeRuntimes(store, asFolder(packages ?? import.meta.url.replace(/[^/]*\/[^/]*$/, ""))),
    ]);
    const synthesizer = new Synthesizer(store, files, runtimes, wishes, closer.signal);
    const [text] = await Promise.all([startPython(store, runtimes.python, closer.signal), synthesizer.ready]);
    await store.commit();
    closer.signal.throwIfAborted();
    return new Voice(files, text, synthesizer, closer);
  } catch (error) {
    closer.abort(error);
    throw closer.signal.reason;
  } finally {
    signal?.removeEventListener("abort", giveUp);
  }
}

/**
 * @param {Store} store
 * @param {Record<string, Source>} sources
 * @param {AbortSignal} closed
 */
async function startPython(store, sources, closed) {
  closed.throwIfAborted();
  const script = new Worker(new URL("./text-worker.js", import.meta.url), { type: "module", name: "avaz-text" });
  /** @type {Remote<TextMethods>} */
  const worker = new Remote(script, "text-worker.js");
  closed.addEventListener("abort", () => worker.stop(closed.reason));
  const url = new URL("./python.zip", import.meta.url);
  const [files, content] = await Promise.all([loadAll(store, sources), store.latest(url)]);
  await worker.call("load", { ...files, avaz: { name: url.href, content } });
  return worker;
}

/** @param {string | URL} address */
function asFolder(address) {
  const url = new URL(address, globalThis.document?.baseURI ?? location.href);
  url.pathname = url.pathname.replace(/\/?$/, "/");
  return url;
}

/** @param {Wishes} wishes */
function checkWishes({ threads = 1, ...choices }) {
  if (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS) {
    throw refusal(`threads must be a whole number from 1 to ${MAX_THREADS}`, threads);
  }
  for (const [name, value] of Object.entries(choices)) {
    const allowed = CHOICES[/** @type {keyof typeof CHOICES} */ (name)];
    if (!allowed) throw new AvazError("input", `load() has no option ${name}`);
    if (value !== undefined && !allowed.includes(value)) {
      throw refusal(`${name} must be one of ${allowed.join(", ")}`, value);
    }
  }
}
