// The method of EMA Lightning's browser port, as the rival: the three plain graphs, a one-second window and then
// four-second ones, with eight frames of context. It borrows avaz's timeline and noise, and gets its text ready-read.

import { noise } from "./engine/noise.js";
import { layOut, letterIds } from "./engine/timeline.js";

const [FIRST_WINDOW, WINDOW, CONTEXT] = [25, 100, 8];

let ort, meta;
const sessions = {};

async function load(threads) {
  ort = await import("./plain/ort.wasm.min.mjs");
  ort.env.wasm.numThreads = threads;
  meta = await (await fetch("voice/meta.json")).json();
  for (const name of ["text", "sound", "decoder"]) {
    sessions[name] = await ort.InferenceSession.create(`voice/${name}.onnx`);
  }
}

async function speak(pieces) {
  const floats = (values) => new ort.Tensor(Float32Array.from(values), [1, values.length]);
  const integers = (values) => new ort.Tensor(BigInt64Array.from(values, BigInt), [1, values.length]);
  const size = meta.latent_dim;
  for (const [index, { text, pause }] of pieces.entries()) {
    if (pause) postMessage(pause);
    const { h, dur } = await sessions.text.run({ ids: integers(letterIds(meta.vocab, text)) });
    const { letters, frames } = layOut(text, dur.data, 1);
    const length = frames.word.length;
    const shape = [meta.times.length, length, size];
    const { latents } = await sessions.sound.run({
      h,
      cg: floats(letters.position),
      fg: floats(frames.position),
      cw: integers(letters.word),
      fw: integers(frames.word),
      noise: new ort.Tensor(noise(0, index, shape), [1, ...shape]),
    });
    const rows = latents.data;
    for (let start = 0, end; start < length; start = end) {
      end = Math.min(length, start + (index || start ? WINDOW : FIRST_WINDOW));
      const from = Math.max(0, start - CONTEXT);
      const count = Math.min(length, end + CONTEXT) - from;
      const z = new Float32Array(size * count).map((_, i) => rows[(from + (i % count)) * size + Math.floor(i / count)]);
      await sessions.decoder.run({ z: new ort.Tensor(z, [1, size, count]) });
      postMessage(((end - start) * meta.hop) / meta.sample_rate);
    }
  }
}

// Each chunk is announced by its length in seconds, and the end of a job by null.
onmessage = async ({ data }) => {
  await (data.pieces ? speak(data.pieces) : load(data.threads));
  postMessage(null);
};
