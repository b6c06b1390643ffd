// Sound. The recording, the MIDI and the clicks all run on one audio clock, so they cannot drift apart.

const START_DELAY = 0.04;
const SCHEDULE_AHEAD = 8; // enough for a tab in the background, whose timers are slow

class Player {
  playing = false;
  #position = 0; // while paused, or where playing began
  #origin = null; // the audio clock's time at the recording's zero, once sound is on its way
  #run = null; // what belongs to this stretch of playing
  #chunks = new Map();
  #levels = { mix: 0.5, click: false, split: false };
  #context;
  #inputs;
  #panners;
  #clicks;
  #leadIn;
  #speed = 1;
  #loop = null; // {start, end}

  constructor(onChange, onTrouble) {
    Object.assign(this, { onChange, onTrouble });
  }

  get time() {
    if (this.#origin === null) return this.#position;
    const heard = this.#context.currentTime - (this.#context.outputLatency || 0) - this.#origin;
    return clamp(heard * this.#speed, this.#position, this.#end);
  }

  /** Where this stretch of playing stops. */
  get #end() {
    return this.#loop && this.#position < this.#loop.end ? this.#loop.end : data.duration;
  }

  /** Play at a share of the tempo, and go round a `loop` if it is not null. */
  practise(speed, loop) {
    const time = this.time;
    [this.#speed, this.#loop] = [speed, loop];
    this.seek(loop && !(loop.start <= time && time < loop.end) ? loop.start : time);
  }

  toggle() {
    const time = this.time;
    this.playing = !this.playing;
    this.seek(this.playing && time >= data.duration ? 0 : time);
  }

  seek(time) {
    clearInterval(this.#run?.timer);
    this.#run?.sources.forEach((source) => source.stop());
    [this.#position, this.#origin, this.#run] = [clamp(time, 0, data.duration), null, null];
    if (this.playing) this.#start().catch((error) => this.#fail(error));
    this.onChange();
  }

  /** `mix` runs from 0, only the recording, to 1, only the MIDI. */
  set(levels) {
    const { mix, click, split } = Object.assign(this.#levels, levels);
    if (!this.#context) return;
    const glide = (parameter, value) => parameter.setTargetAtTime(value, this.#context.currentTime, 0.01);
    glide(this.#inputs.recording.gain, 0.75 * Math.cos((mix * Math.PI) / 2));
    glide(this.#inputs.midi.gain, 0.75 * Math.sin((mix * Math.PI) / 2));
    glide(this.#inputs.click.gain, click ? 0.6 : 0);
    glide(this.#panners.recording.pan, split ? 1 : 0);
    glide(this.#panners.midi.pan, split ? -1 : 0);
  }

  #open() {
    const context = (this.#context = new AudioContext());
    [this.#inputs, this.#panners] = [{}, {}];
    for (const name of ["recording", "midi", "click"]) {
      this.#inputs[name] = new GainNode(context, { gain: 0 });
      this.#panners[name] = new StereoPannerNode(context);
      this.#inputs[name].connect(this.#panners[name]).connect(context.destination);
    }
    this.#clicks = data.sound.clicks.map((samples) => {
      const buffer = context.createBuffer(1, samples.length, data.sound.rate);
      buffer.getChannelData(0).set(samples);
      return buffer;
    });
    // Browsers differ in how much of an MP3's delay they remove. The probe's peak is where a chunk starts.
    this.#leadIn = this.#decode(data.sound.probe).then((probe) => {
      const samples = probe.getChannelData(0);
      return samples.reduce((peak, sample, at) => (sample > samples[peak] ? at : peak), 0) / probe.sampleRate;
    });
    this.set({});
  }

  #decode(base64) {
    return this.#context.decodeAudioData(bytesOf(base64).buffer);
  }

  async #start() {
    const run = (this.#run = { sources: new Set(), next: Math.floor(this.#position / CHUNK_SECONDS) });
    if (!this.#context) this.#open();
    await this.#context.resume();
    await this.#schedule(run);
    if (run !== this.#run) return;
    const keepUp = () => {
      if (this.time >= this.#loop?.end && this.#position < this.#loop.end) this.seek(this.#loop.start);
      else if (this.time >= data.duration) this.toggle();
      else if (run.next * CHUNK_SECONDS < Math.min(this.time + SCHEDULE_AHEAD, this.#end)) {
        this.#schedule(run).catch((error) => this.#fail(error));
      }
    };
    run.timer = setInterval(keepUp, 20);
    keepUp();
  }

  /** Queue the run's next chunk, with its clicks. */
  async #schedule(run) {
    const index = run.next++;
    if (run !== this.#run) return;
    if (index >= chunkElements.length) {
      if (this.#origin === null) this.#position = data.duration;
      return;
    }
    const speed = this.#speed;
    const decoded = () =>
      Promise.all(
        [chunk(index).recording, chunk(index).midi].map(async (each) => slowed(await this.#decode(each), speed)),
      );
    const [leadIn, [recording, midi]] = await Promise.all([
      this.#leadIn,
      remembered(this.#chunks, 6, `${index} ${speed}`, decoded),
    ]);
    if (run !== this.#run) return;

    // From here on, times are the audio clock's seconds since the recording's zero.
    const { currentTime, sampleRate } = this.#context;
    const onSample = (time) => Math.round(time * sampleRate) / sampleRate;
    this.#origin ??= onSample(currentTime + START_DELAY - this.#position / speed);
    const start = (index * CHUNK_SECONDS) / speed;
    const stop = Math.max(Math.min((index + 1) * CHUNK_SECONDS, this.#end) / speed, start);
    const from = onSample(clamp(Math.max(this.#position / speed, currentTime + 0.01 - this.#origin), start, stop));
    const sound = (buffer, input, time, ...excerpt) => {
      const source = new AudioBufferSourceNode(this.#context, { buffer });
      source.connect(input);
      source.onended = () => run.sources.delete(source);
      source.start(this.#origin + time, ...excerpt);
      run.sources.add(source);
    };
    const excerpt = [leadIn / speed + from - start, Math.max(stop - from, 0)];
    sound(recording, this.#inputs.recording, from, ...excerpt);
    sound(midi, this.#inputs.midi, from, ...excerpt);
    const { start: times, down } = data.clicks;
    const [first, last] = [from, stop].map((time) => countUpTo(times, time * speed - 1e-4));
    for (let row = first; row < last; row++) sound(this.#clicks[down[row]], this.#inputs.click, times[row] / speed);
  }

  #fail(error) {
    if (this.playing) this.toggle();
    this.onTrouble(`This browser cannot play the sound: ${error.message}`);
  }
}
