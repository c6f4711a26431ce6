// Runs avaz's own Python under Pyodide, so that text is read here as it is everywhere else.

import { answer, scriptUrl } from "./calls.js";
import { AvazError, blaming } from "./errors.js";
import { clamp } from "./timeline.js";

/** @import { Loaded } from "./catalog.js" */

const INDEX = `${location.origin}/pyodide/`; // only a name: nothing is fetched from it
// The rules load on first use.
const WARM_UP_TEXT = "Dr. Ece, 3 Mart'ta saat 14:30'da THY ile 5 kg için 12,50 TL ödedi.";

/** @type {(name: string, args: string) => string} */
let bridge;

const methods = {
  /** @param {Record<string, Loaded>} files */
  async load(files) {
    // Pyodide can only fetch its binary, so this worker's fetch answers with the checked files.
    self.fetch = async (url) => {
      const isBinary = String(url).endsWith(".wasm");
      const headers = { "content-type": isBinary ? "application/wasm" : "application/zip" };
      return new Response((isBinary ? files.binary : files.library).content, { headers });
    };
    /** @type {typeof import("pyodide")} */
    const { loadPyodide } = await import(/* @vite-ignore */ /* webpackIgnore: true */ scriptUrl(files.script.content));
    const glue = await import(/* @vite-ignore */ /* webpackIgnore: true */ scriptUrl(files.glue.content));
    const pyodide = await loadPyodide({
      indexURL: INDEX,
      createPyodideModule: glue.default,
      lockFileContents: await files.lock.content.text(),
    });
    await blaming(files.avaz.name, async () => {
      pyodide.unpackArchive(await files.avaz.content.arrayBuffer(), "zip");
      bridge = pyodide.pyimport("avaz.export.bridge").call;
      methods.python("readings", WARM_UP_TEXT, null);
    });
  },

  /**
   * Calls a function of `avaz.export.bridge`.
   * @param {string} name
   * @param {...unknown} args
   */
  python(name, ...args) {
    const reply = JSON.parse(bridge(name, JSON.stringify(args)));
    if ("refusal" in reply) throw new AvazError("input", reply.refusal);
    return reply.result;
  },

  /**
   * @param {Float32Array} audio
   * @param {number} sampleRate
   */
  wav(audio, sampleRate) {
    const samples = new DataView(new ArrayBuffer(2 * audio.length));
    for (let i = 0; i < audio.length; i++) samples.setInt16(2 * i, Math.round(clamp(audio[i], -1, 1) * 32767), true);
    const header = Uint8Array.from(methods.python("wav_header", sampleRate, samples.byteLength));
    return new Blob([header, samples], { type: "audio/wav" });
  },
};

/** @typedef {typeof methods} TextMethods */

answer(methods);
