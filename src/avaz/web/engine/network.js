// A voice's three graphs on onnxruntime-web: a piece's text in, its audio out in chunks.

import { blaming } from "./errors.js";
import { noise } from "./noise.js";
import { clamp, layOut, letterIds } from "./timeline.js";

/** @import { InferenceSession, Tensor } from "onnxruntime-web" */
/** @import { Loaded, Meta } from "./catalog.js" */
/** @typedef {typeof import("onnxruntime-web")} Runtime */

// The fewest and the most frames in a chunk. A window decodes its context again, so a short one is wasteful.
const STREAMED_FRAMES = [5, 32];
const WINDOW_FRAMES = [12, 150];

/**
 * @typedef {object} Order One piece to say.
 * @property {string} text
 * @property {number} speed
 * @property {number | bigint} seed
 * @property {number} index Which piece of its text this is. With the seed, it picks the noise.
 */

/**
 * @typedef {object} Take A piece between two chunks.
 * @property {number[]} wordFrames
 * @property {Float32Array} latents `[frames, latent_dim]`.
 * @property {number} frames
 * @property {number} decoded How many frames the decoder is past.
 * @property {Tensor} [state] The streaming decoder's.
 */

/** @typedef {{name: string, session: InferenceSession}} Stage */

export class Network {
  /**
   * @param {Runtime} ort
   * @param {Record<string, Loaded>} files
   * @param {Meta} meta
   * @param {number} lag By how many samples the decoder's audio lags its latents.
   * @param {"wasm" | "webgpu"} backend
   */
  static async load(ort, files, meta, lag, backend) {
    /** @type {Record<string, Stage>} */
    const stages = {};
    for (const role of ["text", "sound", "decoder"]) {
      const { name, content } = files[role];
      // The text stage is tiny, and its durations are rounded: on the CPU they are rounded as Python's are.
      /** @type {InferenceSession.SessionOptions} */
      const options = { executionProviders: [role === "text" ? "wasm" : backend], logSeverityLevel: 3 };
      const graph = new Uint8Array(await content.arrayBuffer());
      stages[role] = { name, session: await blaming(name, () => ort.InferenceSession.create(graph, options)) };
    }
    return new Network(ort, stages, meta, lag);
  }

  /**
   * @param {Runtime} ort
   * @param {Record<string, Stage>} stages
   * @param {Meta} meta
   * @param {number} lag
   */
  constructor(ort, stages, meta, lag) {
    this.ort = ort;
    this.stages = stages;
    this.meta = meta;
    this.reach = Math.ceil(lag / meta.hop);
    this.streams = stages.decoder.session.inputNames.includes("state");
    /** Blame the files for a failure. That ends once they have made some sound together. */
    this.onTrial = true;
  }

  /** Proves that the files belong together, and has the browser compile what they use. */
  async warmUp() {
    const text = `merhaba ${this.meta.vocab.at(-1)}.`;
    const take = await this.begin({ text, speed: 1, seed: 0, index: 0 });
    const audio = await this.next(take, take.frames);
    await blaming(this.stages.decoder.name, () => {
      if (!audio.every(Number.isFinite)) throw new Error("its audio is not a number");
    });
    this.onTrial = false;
  }

  /**
   * @param {Order} order
   * @returns {Promise<Take>}
   */
  async begin({ text, speed, seed, index }) {
    const { vocab, times, latent_dim: size } = this.meta;
    const { h, dur } = await this.#run("text", { ids: this.#integers(letterIds(vocab, text)) });
    const { wordFrames, letters, frames } = layOut(text, floats(dur), speed);
    /** @type {[number, number, number]} */
    const shape = [times.length, frames.word.length, size];
    const { latents } = await this.#run("sound", {
      h,
      cg: this.#floats(letters.position),
      fg: this.#floats(frames.position),
      cw: this.#integers(letters.word),
      fw: this.#integers(frames.word),
      noise: new this.ort.Tensor(noise(seed, index, shape), [1, ...shape]),
    });
    return { wordFrames, latents: floats(latents), frames: shape[1], decoded: 0 };
  }

  /**
   * The next chunk: about `wanted` frames, as far as that is efficient.
   * @param {Take} take
   * @param {number} wanted
   */
  next(take, wanted) {
    const [fewest, most] = this.streams ? STREAMED_FRAMES : WINDOW_FRAMES;
    const count = clamp(Math.floor(wanted), fewest, most);
    return this.streams ? this.#nextStreamed(take, count) : this.#nextWindow(take, count);
  }

  /**
   * @param {Take} take
   * @param {number} count
   */
  async #nextStreamed(take, count) {
    const start = take.decoded;
    take.decoded = Math.min(take.frames, (start || this.reach) + count);
    const { audio, next_state } = await this.#run("decoder", {
      z: this.#latents(take, start, take.decoded),
      state: take.state ?? new this.ort.Tensor(new Float32Array(0), [0]),
      last: new this.ort.Tensor("bool", [take.decoded === take.frames], [1]),
    });
    take.state = next_state;
    return floats(audio);
  }

  /**
   * @param {Take} take
   * @param {number} count
   */
  async #nextWindow(take, count) {
    const { hop } = this.meta;
    const start = take.decoded;
    const [from, to] = [Math.max(0, start - this.reach), Math.min(take.frames, start + count + this.reach)];
    take.decoded = to === take.frames ? to : start + count;
    const audio = floats((await this.#run("decoder", { z: this.#latents(take, from, to) })).audio);
    await blaming(this.stages.decoder.name, () => {
      if (Math.floor(audio.length / hop) !== to - from) throw new Error(`a frame is not meta.json's ${hop} samples`);
    });
    return audio.slice((start - from) * hop, (take.decoded - from) * hop);
  }

  /**
   * Some frames, channels first.
   * @param {Take} take
   * @param {number} from
   * @param {number} to
   */
  #latents({ latents }, from, to) {
    const [size, count] = [this.meta.latent_dim, to - from];
    const z = new Float32Array(size * count);
    for (let i = 0; i < z.length; i++) z[i] = latents[(from + (i % count)) * size + Math.floor(i / count)];
    return new this.ort.Tensor(z, [1, size, count]);
  }

  /**
   * @param {string} role
   * @param {Record<string, Tensor>} inputs
   */
  #run(role, inputs) {
    const { name, session } = this.stages[role];
    return this.onTrial ? blaming(name, () => session.run(inputs)) : session.run(inputs);
  }

  /** @param {number[]} values */
  #floats(values) {
    return new this.ort.Tensor(Float32Array.from(values), [1, values.length]);
  }

  /** @param {number[]} values */
  #integers(values) {
    return new this.ort.Tensor(BigInt64Array.from(values, BigInt), [1, values.length]);
  }
}

/** @param {Tensor} tensor */
function floats(tensor) {
  return /** @type {Float32Array<ArrayBuffer>} */ (tensor.data);
}
