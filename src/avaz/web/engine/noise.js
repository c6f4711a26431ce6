// `avaz.noise`, restated. The tests hold it to Python's.

const { fround, imul } = Math;
const KEY_STARTS = [0x243f6a88, 0x85a308d3];
const TURN = fround(2 * Math.PI);

/**
 * Standard normal noise for the `piece`-th piece of a text, laid out as `[steps, frames, size]`.
 * @param {number | bigint} seed
 * @param {number} piece
 * @param {[steps: number, frames: number, size: number]} shape
 */
export function noise(seed, piece, [steps, frames, size]) {
  const [offset, mask] = noiseKey(BigInt(seed), piece);
  /** @param {number} counter */
  const uniform = (counter) => ((scramble(offset + counter, mask) >>> 9) + 0.5) * 2 ** -23;

  const byFrame = new Float32Array(steps * frames * size + 1);
  for (let i = 0; i < byFrame.length - 1; i += 2) {
    const radius = Math.sqrt(-2 * Math.log(uniform(i)));
    const angle = fround(TURN * uniform(i + 1));
    byFrame[i] = radius * Math.cos(angle);
    byFrame[i + 1] = radius * Math.sin(angle);
  }
  const byStep = new Float32Array(steps * frames * size);
  for (let row = 0; row < steps * frames; row++) {
    const [step, frame] = [row % steps, Math.floor(row / steps)];
    byStep.set(byFrame.subarray(row * size, (row + 1) * size), (step * frames + frame) * size);
  }
  return byStep;
}

/**
 * @param {bigint} seed
 * @param {number} piece
 */
function noiseKey(seed, piece) {
  const words = [piece];
  do words.push(Number(seed & 0xffffffffn));
  while ((seed >>= 32n));
  return KEY_STARTS.map((start) => words.reduce((key, word) => scramble(key + word, 0), start));
}

/**
 * @param {number} x
 * @param {number} mask
 */
function scramble(x, mask) {
  x = imul(x ^ (x >>> 16), 0x7feb352d) ^ mask;
  x = imul(x ^ (x >>> 15), 0x846ca68b);
  return (x ^ (x >>> 16)) >>> 0;
}
