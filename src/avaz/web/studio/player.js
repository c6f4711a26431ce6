// Plays a recording while it grows. Each stretch starts on the sample after the last, so nothing clicks.

/** @import {Recording} from "./recording.js" */

const LEAD_SECONDS = 0.03; // for the audio thread to hear of a stretch before it is due
const AHEAD_SECONDS = 3; // a background tab's timers may fire only once a second
const FIRST_SECONDS = 0.1;
const REFILL_SECONDS = 1; // after running dry: one pause is better than a stutter

export class Player {
  /** @type {AudioContext | undefined} */
  #context;
  /** @type {Recording | undefined} */
  #recording;
  /** @type {Set<AudioBufferSourceNode>} */
  #sources = new Set();
  /** @type {number | undefined} When the recording's first sample is due, in the context's samples. */
  #origin;
  #first = 0;
  #next = 0;

  /** Browsers let sound start only inside a click or key press. */
  wake(sampleRate = this.#context?.sampleRate ?? 48000) {
    if (this.#context?.sampleRate !== sampleRate) {
      // At the take's own rate: stretches that are resampled one by one don't join.
      void this.#context?.close();
      this.#context = new AudioContext({ sampleRate });
      // Otherwise an iPhone's ring switch silences it.
      Object.assign(Reflect.get(navigator, "audioSession") ?? {}, { type: "playback" });
    }
    if (this.#context.state !== "running") this.#context.resume().catch(() => {});
    return this.#context;
  }

  /**
   * @param {Recording} recording
   * @param {number} seconds
   */
  play(recording, seconds) {
    this.stop();
    this.#recording = recording;
    this.#first = this.#next = Math.min(Math.round(seconds * recording.sampleRate), recording.length);
    this.feed();
  }

  stop() {
    for (const source of this.#sources) source.stop();
    this.#sources.clear();
    this.#recording = this.#origin = undefined;
  }

  /** What is being heard now, in seconds from the recording's start. */
  get seconds() {
    return this.#sample / (this.#recording?.sampleRate || 1);
  }

  /** Whether all that there is has been heard. */
  get dry() {
    return this.#sample >= this.#next;
  }

  /** Call when the recording grows, and a few times a second. */
  feed() {
    const recording = this.#recording;
    if (!recording || this.#next >= recording.length) return;
    const rate = recording.sampleRate;
    const context = this.wake(rate);
    const now = Math.ceil(context.currentTime * rate);
    if (this.#origin === undefined || this.#origin + this.#next < now) {
      const needed = this.#origin === undefined ? FIRST_SECONDS : REFILL_SECONDS;
      if (!recording.ended && recording.length - this.#next < needed * rate) return;
      this.#first = this.#next;
      this.#origin = now + Math.round(LEAD_SECONDS * rate) - this.#next;
    }
    while (this.#next < recording.length && this.#origin + this.#next < now + AHEAD_SECONDS * rate) {
      const end = Math.min(recording.length, this.#next + rate);
      const buffer = context.createBuffer(1, end - this.#next, rate);
      buffer.copyToChannel(recording.samples(this.#next, end), 0);
      const source = new AudioBufferSourceNode(context, { buffer });
      source.onended = () => this.#sources.delete(source);
      source.connect(context.destination);
      source.start((this.#origin + this.#next) / rate);
      this.#sources.add(source);
      this.#next = end;
    }
  }

  get #sample() {
    if (!this.#context || this.#origin === undefined) return this.#next;
    const { currentTime, outputLatency = 0, sampleRate } = this.#context;
    return Math.max(this.#first, Math.min(this.#next, (currentTime - outputLatency) * sampleRate - this.#origin));
  }
}
