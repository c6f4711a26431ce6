// Chooses where the graphs run, and moves them to WASM if the GPU fails, even in the middle of a word.

import { Remote } from "./calls.js";
import { loadAll } from "./catalog.js";
import { attempt } from "./store.js";
import { clamp } from "./timeline.js";

/** @import { Loaded, VoiceFiles } from "./catalog.js" */
/** @import { Order } from "./network.js" */
/** @import { SpeechMethods } from "./speech-worker.js" */
/** @import { Source, Store } from "./store.js" */
/** @typedef {"wasm" | "webgpu"} Backend */

const DEFAULT_MAX_THREADS = 4;

/**
 * @typedef {object} Wishes
 * @property {"auto" | Backend} [backend] "auto" takes a real GPU; "webgpu" a software one too. Both fall back to WASM.
 * @property {"float32" | "float16"} [precision] "float16" halves the sound graph, on a GPU that has it.
 * @property {number} [threads] For WASM, in a cross-origin isolated page. By default all cores but one, from 2 to 4.
 */

export class Synthesizer {
  /** @type {Backend} */
  backend = "wasm";
  /** @type {"float32" | "float16"} */
  precision = "float32";
  threads = 1;
  /** @type {Promise<Remote<SpeechMethods>>} */
  ready;
  /** @type {Record<string, Source>} */
  #gpuSources = {};
  /** @type {Remote<SpeechMethods> | undefined} */
  #onGpu;
  #takes = 0;
  #store;
  #voice;
  #runtimes;
  #closed;

  /**
   * @param {Store} store
   * @param {VoiceFiles} voice
   * @param {Record<string, Record<string, Source>>} runtimes
   * @param {Wishes} wishes
   * @param {AbortSignal} closed
   */
  constructor(store, voice, runtimes, wishes, closed) {
    this.#store = store;
    this.#voice = voice;
    this.#runtimes = runtimes;
    this.#closed = closed;
    if (crossOriginIsolated) {
      // Of three cores or more, one stays free: the threads wait for each other, so one that loses its core slows all.
      const cores = navigator.hardwareConcurrency || 1;
      this.threads = wishes.threads ?? clamp(cores - 1, Math.min(cores, 2), DEFAULT_MAX_THREADS);
    }
    this.ready = this.#startBest(wishes);
  }

  /**
   * Starts a piece. Its `next` gives about so many frames of audio, and `drop` frees it.
   * @param {Order} order
   */
  async begin(order) {
    const id = this.#takes++;
    /** @type {Remote<SpeechMethods> | undefined} */
    let home;
    let [made, given] = [0, 0];
    /** @param {Remote<SpeechMethods>} worker */
    const moveTo = (worker) => {
      [home, made] = [worker, 0];
      return worker.call("begin", id, order);
    };
    return {
      wordFrames: await this.#withWorker(moveTo),
      /** @param {number} frames */
      next: (frames) =>
        this.#withWorker(async (worker) => {
          if (worker !== home) await moveTo(worker);
          for (;;) {
            const { audio } = await worker.call("next", id, frames);
            const unheard = (made += audio.length) - given; // less than all, after a move
            if (unheard <= 0) continue;
            given = made;
            return unheard < audio.length ? audio.slice(-unheard) : audio;
          }
        }),
      drop: () => void attempt(() => home?.call("drop", id)),
    };
  }

  /**
   * @template T
   * @param {(worker: Remote<SpeechMethods>) => Promise<T>} work
   */
  async #withWorker(work) {
    const worker = await this.ready;
    try {
      return await work(worker);
    } catch (error) {
      if (worker !== this.#onGpu || this.#closed.aborted) throw error;
      if (this.backend === "webgpu") {
        worker.stop(error);
        this.ready = this.#leaveGpu(error);
      }
      return work(await this.ready);
    }
  }

  /** @param {Wishes} wishes */
  async #startBest({ backend = "auto", precision }) {
    const mayUseGpu = backend !== "wasm" && !isApplePortable();
    const adapter = mayUseGpu && (await attempt(() => navigator.gpu.requestAdapter()));
    if (!adapter || (backend === "auto" && adapter.info?.isFallbackAdapter)) {
      return this.#start("wasm", await loadAll(this.#store, this.#wasmSources()));
    }
    if (precision === "float16" && adapter.features.has("shader-f16")) this.precision = precision;
    const sound = this.precision === "float16" ? "fp16/sound.onnx" : "sound.onnx";
    this.#gpuSources = this.#sources("webgpu", sound, "decoder.onnx");
    const files = await loadAll(this.#store, this.#gpuSources);
    try {
      return (this.#onGpu = await this.#start("webgpu", files));
    } catch (error) {
      this.#closed.throwIfAborted();
      return this.#leaveGpu(error);
    }
  }

  /** @param {unknown} why */
  async #leaveGpu(why) {
    console.warn("avaz: going on with WASM, as WebGPU failed.", why);
    this.backend = "wasm";
    const files = await attempt(() => loadAll(this.#store, this.#wasmSources()));
    if (files) this.precision = "float32";
    // Offline, the kept files will do: the GPU's runtime has WASM in it too.
    return this.#start("wasm", files ?? (await loadAll(this.#store, this.#gpuSources)));
  }

  #wasmSources() {
    return this.#sources("wasm", "sound.onnx", this.#voice.manifest ? "decoder_stream.onnx" : "decoder.onnx");
  }

  /**
   * @param {Backend} backend
   * @param {string} sound
   * @param {string} decoder
   */
  #sources(backend, sound, decoder) {
    const { source } = this.#voice;
    return { ...this.#runtimes[backend], text: source("text.onnx"), sound: source(sound), decoder: source(decoder) };
  }

  /**
   * @param {Backend} backend
   * @param {Record<string, Loaded>} files
   */
  async #start(backend, files) {
    this.#closed.throwIfAborted();
    const script = new Worker(new URL("./speech-worker.js", import.meta.url), { type: "module", name: "avaz-speech" });
    /** @type {Remote<SpeechMethods>} */
    const worker = new Remote(script, "speech-worker.js");
    this.#closed.addEventListener("abort", () => worker.stop(this.#closed.reason));
    try {
      const { meta, lag } = this.#voice;
      await worker.call("load", files, { meta, lag, backend, threads: backend === "wasm" ? this.threads : 1 });
    } catch (error) {
      worker.stop(error);
      throw error;
    }
    this.backend = backend;
    return worker;
  }
}

/** Safari on these needs the WASM build. An iPad says that it is a Mac, but no Mac has a touch screen. */
function isApplePortable() {
  const { userAgent, maxTouchPoints } = navigator;
  return /iPhone|iPad|iPod/.test(userAgent) || (userAgent.includes("Macintosh") && maxTouchPoints > 1);
}
