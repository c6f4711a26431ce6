// The studio's speaker in a static site: everything happens on the visitor's own device.

import { SpeakerError } from "../../studio/speaker.js";
import { describe } from "../errors.js";
import { AvazError, load } from "../index.js";
import { keepPageOffline, startServiceWorker } from "./offline.js";

/** @import { Speaker } from "../../studio/speaker.js" */
/** @import { Voice } from "../index.js" */

const SITE = new URL("../../", import.meta.url);
const MAX_CHARACTERS = 20_000; // about twenty minutes, all of which the page keeps in memory

/** @type {Voice} */
let voice;

/**
 * @param {unknown} error
 * @returns {never}
 */
function fail(error) {
  throw new SpeakerError(error instanceof AvazError && error.kind === "input" ? "input" : "failed", describe(error));
}

/** @type {Speaker} */
export const speaker = {
  async load({ onProgress }) {
    const serviceWorker = await startServiceWorker(SITE);
    voice?.close();
    [voice] = await Promise.all([
      load(new URL("voice/", SITE), { onProgress }).catch(fail),
      serviceWorker && keepPageOffline(serviceWorker),
    ]);
    return {
      voices: [{ id: "voice", name: voice.name }],
      audioFormats: ["wav"],
      subtitleFormats: ["srt", "vtt"],
      maxCharacters: MAX_CHARACTERS,
      runsOn: "device",
    };
  },

  async *stream({ text, speed, seed, lexicon }, signal) {
    try {
      yield* voice.stream(text, { speed, seed, lexicon, signal });
    } catch (error) {
      signal.throwIfAborted();
      fail(error);
    }
  },

  async readings({ text, lexicon }, signal) {
    const readings = await voice.readings(text, { lexicon }).catch(fail);
    signal.throwIfAborted();
    return readings;
  },

  audioFile: (take) => voice.wav(take.audio()).catch(fail),

  async subtitleFile({ order, words }, format) {
    const subtitles = await voice.subtitles(order.text, words, format === "srt" ? "srt" : "vtt").catch(fail);
    return new Blob([subtitles], { type: format === "srt" ? "application/x-subrip" : "text/vtt" });
  },
};
