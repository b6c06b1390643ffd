// Slower sound at the same pitch, by waveform-similarity overlap-add (Verhelst and Roelands, 1993).

const GRAIN_SECONDS = 0.06;
const GRAIN_SEARCH_SECONDS = 0.012;
const GRAIN_STRIDE = 4; // samples; similarity is judged on a thinned signal

/** A mono AudioBuffer in which each moment of `buffer` comes at its time divided by `speed`. */
function slowed(buffer, speed) {
  if (speed === 1) return buffer;
  const { sampleRate } = buffer;
  const input = buffer.getChannelData(0);
  const [half, reach] = [GRAIN_SECONDS / 2, GRAIN_SEARCH_SECONDS].map((each) => Math.round(each * sampleRate));
  const out = new AudioBuffer({ length: Math.ceil(input.length / speed), sampleRate });
  const output = out.getChannelData(0);
  const shape = Float32Array.from({ length: 2 * half }, (_, at) => Math.sin((Math.PI * at) / (2 * half)) ** 2);
  const last = input.length - 3 * half;
  const similarity = (one, other) => {
    let sum = 0;
    for (let at = 0; at < half; at += GRAIN_STRIDE) sum += input[one + at] * input[other + at];
    return sum;
  };
  for (let at = 0, from = 0; at + 2 * half <= output.length && last > 0; at += half) {
    const [due, natural] = [clamp(Math.round((at + half) * speed) - half, 0, last), from + half];
    let best = -Infinity;
    for (let near = Math.max(due - reach, 0); near <= Math.min(due + reach, last); near += GRAIN_STRIDE) {
      const fit = similarity(near, natural);
      if (fit > best) [best, from] = [fit, near];
    }
    for (let step = 0; step < 2 * half; step++) output[at + step] += shape[step] * input[from + step];
  }
  return out;
}
