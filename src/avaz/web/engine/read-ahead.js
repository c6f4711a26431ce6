import { attempt } from "./store.js";

/**
 * Starts `chunks` now, and keeps it up to `samples` ahead of its reader. An error comes after the audio that was
 * made before it, but the signal stops both at once.
 * @template {{audio: Float32Array}} Chunk
 * @param {AsyncGenerator<Chunk>} chunks
 * @param {number} samples
 * @param {AbortSignal} [signal]
 * @returns {AsyncIterableIterator<Chunk>}
 */
export function readAhead(chunks, samples, signal) {
  /** @type {{error: unknown} | undefined} */
  let failure;
  /** @type {ReadableStream<Chunk>} */
  const queue = new ReadableStream(
    {
      async pull(controller) {
        const step = await chunks.next().catch((error) => void (failure = { error }));
        if (step && !step.done) controller.enqueue(step.value);
        else controller.close();
      },
      cancel: () => void attempt(() => chunks.return(undefined)),
    },
    { highWaterMark: samples, size: (chunk) => chunk.audio.length },
  );
  const reader = queue.getReader();
  const stop = () => {
    signal?.removeEventListener("abort", stop);
    reader.cancel();
  };
  if (signal?.aborted) stop();
  else signal?.addEventListener("abort", stop);

  return {
    async next() {
      const { done, value } = await reader.read();
      signal?.throwIfAborted();
      if (!done) return { done, value };
      stop();
      if (failure) throw failure.error;
      return { done, value: undefined };
    },
    async return() {
      stop();
      return { done: true, value: undefined };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
