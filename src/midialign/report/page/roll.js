// The piano roll over the spectrogram, with its bar numbers, drums, lyrics and pins.

const KEYS_WIDTH = 44;
const RULER_HEIGHT = 28;
const SHORTEST_VIEW = 0.5;
const LONGEST_VIEW = Math.min(600, Math.max(data.duration, SHORTEST_VIEW));
const BLACK_KEYS = [1, 3, 6, 8, 10];
const LYRICS_SCALE = 40; // pixels a second, below which most syllables would not fit
const DRUM_SECONDS = 0.1; // how long a drum lights up
const MOST_OUTLINED = 1000; // notes in view; more are drawn as a Crowd
// General MIDI's drums in three rows, from the top: cymbals and the rest, snares and toms, kicks.
const [KICKS, SNARES_AND_TOMS] = [new Set([35, 36]), new Set([37, 38, 39, 40, 41, 43, 45, 47, 48, 50])];
const drumRow = (pitch) => (KICKS.has(pitch) ? 2 : Number(SNARES_AND_TOMS.has(pitch)));

/** Thousands of small boxes, written straight into pixels, which is far quicker than a canvas call for each. */
class Crowd {
  constructor(width, height) {
    this.picture = new ImageData(width, height);
    this.pixels = new Uint32Array(this.picture.data.buffer);
  }

  add(colour, x, y, width, height) {
    const [pixel, stride] = [pixelOf(colour), this.picture.width];
    const left = Math.max(Math.round(x), 0);
    const right = Math.min(Math.round(x) + Math.max(Math.round(width), 1), stride);
    for (let row = Math.round(y), rows = Math.max(Math.round(height), 2); rows--; row++) {
      for (let at = row * stride + left; at < row * stride + right; at++) this.pixels[at] = pixel;
    }
  }

  draw(pen) {
    const canvas = new OffscreenCanvas(this.picture.width, this.picture.height);
    canvas.getContext("2d").putImageData(this.picture, 0, 0);
    pen.globalAlpha = 0.85;
    pen.drawImage(canvas, 0, 0);
    pen.globalAlpha = 1;
  }
}

class Roll extends Plot {
  start = 0;
  span = Math.min(16, LONGEST_VIEW, Math.max(innerWidth / 70, 5));
  following = true;
  showsSound = true;
  hiddenParts = new Set();
  #flags = []; // the bar numbers and pins that can be dragged
  #dragged = null;
  #time = 0;
  #playing = false;
  #wasFollowing = true; // before the first finger came down
  #endsSoFar = [];
  #hasDrums = data.notes.part.some((part) => data.parts[part].drum);

  constructor({ seek, pins, onChange }) {
    super("roll");
    Object.assign(this, { pins, onChange, spectrogram: new Spectrogram(() => this.show(this.start)) });
    for (const end of data.notes.end) this.#endsSoFar.push(Math.max(end, this.#endsSoFar.at(-1) ?? 0));
    this.onDrag((press) => {
      const flag = this.#flagAt(press);
      return flag ? this.#pinning(flag, press, seek) : this.#panning(press, seek);
    });
    this.element.addEventListener("pointermove", (event) => {
      this.element.style.cursor = this.#dragged || this.#flagAt(this.point(event)) ? "ew-resize" : "";
    });
    this.element.addEventListener("pointercancel", () => (this.#dragged = null));
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#onPinch();
  }

  get #scale() {
    return (this.width - KEYS_WIDTH) / this.span;
  }

  xOf = (time) => KEYS_WIDTH + (time - this.start) * this.#scale;
  timeAt = (x) => clamp(this.start + (x - KEYS_WIDTH) / this.#scale, 0, data.duration);

  show(start) {
    this.start = clamp(start, 0, Math.max(data.duration - this.span, 0));
    this.stale = true;
    this.onChange();
  }

  /** Zoom in by `factor`. The time `around` stays where it is, if it is in view. */
  zoom(factor, around) {
    const share = clamp((around - this.start) / this.span, 0, 1);
    const fixed = this.start + share * this.span;
    this.span = clamp(this.span / factor, SHORTEST_VIEW, LONGEST_VIEW);
    this.show(fixed - share * this.span);
  }

  /** Turn the page when the playhead leaves it. A still picture is easier to judge than a scrolling one. */
  follow(time, playing) {
    [this.#time, this.#playing] = [time, playing];
    const share = (time - this.start) / this.span;
    if (!this.following || this.#dragged || (share >= 0 && share <= (playing ? 0.92 : 1))) return;
    const start = clamp(time - (playing ? 0.08 : 0.3) * this.span, 0, Math.max(data.duration - this.span, 0));
    if (start !== this.start) this.show(start);
  }

  #wheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (!zooms && !event.shiftKey && Math.abs(sideways) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) return this.#zoomAt(Math.exp(-clamp(event.deltaY, -30, 30) / 100), this.point(event).x);
    this.following = false;
    this.show(this.start + sideways / this.#scale);
  }

  /** While playing, the roll keeps to the playhead. Otherwise it stays where the user points. */
  #zoomAt(factor, x) {
    this.following &&= this.#playing;
    this.zoom(factor, this.following ? this.#time : this.timeAt(x));
  }

  /** A second finger ends the first one's drag, and their distance zooms. */
  #onPinch() {
    const fingers = new Map();
    const spread = ([one, other] = [...fingers.values()]) => Math.hypot(one.x - other.x, one.y - other.y) + 1;
    const on = (type, listener) => this.element.addEventListener(type, listener);
    on("pointerdown", (event) => {
      if (event.pointerType !== "touch") return;
      fingers.set(event.pointerId, this.point(event));
      if (fingers.size === 1) return (this.#wasFollowing = this.following);
      this.gesture?.abort();
      [this.#dragged, this.following] = [null, this.#wasFollowing];
    });
    on("pointermove", (event) => {
      if (!fingers.has(event.pointerId)) return;
      const before = fingers.size === 2 && spread();
      fingers.set(event.pointerId, this.point(event));
      const [one, other] = fingers.values();
      if (before) this.#zoomAt(spread() / before, (one.x + other.x) / 2);
    });
    for (const type of ["pointerup", "pointercancel"]) on(type, (event) => fingers.delete(event.pointerId));
  }

  #panning(press, seek) {
    const start = this.start;
    return {
      move: ({ x }) => {
        this.following = false;
        this.show(start - (x - press.x) / this.#scale);
      },
      end: ({ x }, dragged) => dragged || seek(this.timeAt(x)),
    };
  }

  #pinning(flag, press, seek) {
    const grip = press.x - this.xOf(flag.time);
    return {
      move: ({ x }) => {
        this.#dragged = { bar: flag.bar, beat: flag.beat, time: this.timeAt(x - grip) };
        this.onChange();
      },
      end: () => {
        const pin = this.#dragged;
        this.#dragged = null;
        if (pin) this.pins.add(pin, flag.time);
        seek((pin ?? flag).time);
      },
    };
  }

  #flagAt({ x, y }) {
    if (y > RULER_HEIGHT) return undefined;
    return this.#flags.findLast(({ time, width }) => x >= this.xOf(time) - 5 && x <= this.xOf(time) + width);
  }

  /** The top of each lane. */
  get #lanes() {
    const times = this.height - 22;
    const lyrics = times - (data.lyrics.start.length ? 28 : 0);
    const drums = lyrics - (this.#hasDrums ? 34 : 0);
    const key = (drums - RULER_HEIGHT) / (data.pitches[1] - data.pitches[0]);
    return { times, lyrics, drums, key, yOf: (pitch) => drums - (pitch + 1 - data.pitches[0]) * key };
  }

  drawStill(pen) {
    const lanes = this.#lanes;
    const stop = this.start + this.span;
    box(pen, colours.stage, 0, RULER_HEIGHT, this.width, lanes.lyrics - RULER_HEIGHT);
    if (this.showsSound)
      this.spectrogram.draw(pen, this.start, stop, this.xOf, RULER_HEIGHT, lanes.drums - RULER_HEIGHT);
    this.#drawDoubts(pen, lanes);
    this.#drawBars(pen, lanes, stop);
    this.#drawNotes(pen, lanes, this.start, stop, 0.28);
    this.#drawSlips(pen, lanes, stop);
    this.#drawLyrics(pen, lanes, stop);
    const step = stepOver(TIME_STEPS, 90 / this.#scale);
    for (const time of multiples(step, this.start, stop)) {
      box(pen, colours.soft, Math.round(this.xOf(time)), lanes.times, 1, 4);
      label(pen, colours.soft, clock(time, step < 1 ? 2 : 0), this.xOf(time) + 4, lanes.times + 12);
    }
    for (const pin of this.pins.list) this.#flags.push({ ...pin, width: this.#drawPin(pen, lanes, pin) });
    this.#drawKeys(pen, lanes);
  }

  drawMoving(pen, time) {
    const lanes = this.#lanes;
    pen.beginPath();
    pen.rect(KEYS_WIDTH, 0, this.width, this.height);
    pen.clip();
    this.#drawNotes(pen, lanes, time, time, 0.9);
    if (this.#dragged) this.#drawPin(pen, lanes, this.#dragged);
    const x = this.xOf(time);
    box(pen, colours.ink, x - 0.75, RULER_HEIGHT, 1.5, lanes.times - RULER_HEIGHT);
    pen.fill(new Path2D(`M${x - 5} ${RULER_HEIGHT}h10l-5 7z`));
  }

  #drawDoubts(pen, lanes) {
    for (const { audio_start: start, audio_end: end } of data.doubtful) {
      const [left, right] = [Math.max(this.xOf(start), KEYS_WIDTH), Math.min(this.xOf(end), this.width)];
      if (right <= left) continue;
      box(pen, colours.doubt, left, 0, right - left, lanes.lyrics, { alpha: 0.11 });
      box(pen, colours.doubt, left, RULER_HEIGHT - 2, right - left, 3);
      if (right - left < 64) continue;
      box(pen, colours.doubt, left, RULER_HEIGHT, 64, 19, { radius: [0, 0, 6, 0] });
      label(pen, colours.card, "Doubtful", left + 32, RULER_HEIGHT + 9.5, { align: "center", weight: 600 });
    }
  }

  #drawBars(pen, lanes, stop) {
    const { start, bar, beat } = data.beats;
    const [first, last] = [Math.max(countUpTo(start, this.start) - 1, 0), countUpTo(start, stop)];
    const width = this.width - KEYS_WIDTH;
    const barsShown = countUpTo(data.bars.start, stop) - countUpTo(data.bars.start, this.start);
    const every = stepOver(BAR_STEPS, (barsShown * 36) / width);
    const showsBeats = last - first < width / 10;
    let free = -Infinity;
    this.#flags = [];
    for (let row = first; row < last; row++) {
      const x = Math.round(this.xOf(start[row]));
      if (beat[row] === 1 && (bar[row] - 1) % every === 0) {
        box(pen, colours.ink, x, 6, 1, lanes.lyrics - 6, { alpha: 0.25 });
        if (x < free) continue;
        const flag =
          label(pen, colours.ink, bar[row], x + 6, RULER_HEIGHT / 2, { size: 12, weight: 600 }) + 12;
        this.#flags.push({ bar: bar[row], beat: 1, time: start[row], width: flag });
        free = x + flag;
      } else if (showsBeats)
        box(pen, colours.ink, x, RULER_HEIGHT, 1, lanes.lyrics - RULER_HEIGHT, { alpha: 0.07 });
    }
  }

  /** The notes that sound between two times. They are outlined, so that the recording shows through. */
  #drawNotes(pen, lanes, from, to, fill) {
    const { start, end, pitch, velocity, part } = data.notes;
    const [first, last] = [countUpTo(this.#endsSoFar, from - DRUM_SECONDS), countUpTo(start, to)];
    const scale = this.#scale;
    const crowd =
      from < to && (scale < 20 || last - first > MOST_OUTLINED) ? new Crowd(this.width, this.height) : null;
    const drumWidth = from === to ? 4 : clamp(scale / 25, 1, 2.5);
    pen.lineWidth = 1.2;
    for (let note = first; note < last; note++) {
      const { drum } = data.parts[part[note]];
      if ((drum ? start[note] + DRUM_SECONDS : end[note]) < from || this.hiddenParts.has(part[note]))
        continue;
      if (!drum && (pitch[note] < data.pitches[0] || pitch[note] >= data.pitches[1])) continue;
      const x = this.xOf(start[note]);
      const y = drum ? lanes.drums + 4 + 9 * drumRow(pitch[note]) : lanes.yOf(pitch[note]);
      const width = drum ? drumWidth : Math.max((end[note] - start[note]) * scale - 1, 1.5);
      const colour = colours.parts[part[note]];
      if (crowd) crowd.add(colour, x, y + 1, width, drum ? 7 : lanes.key - 2);
      else if (drum) box(pen, colour, x, y, width, 8, { alpha: 0.35 + velocity[note] / 200 });
      else {
        box(pen, colour, x + 0.5, y, width, lanes.key, { alpha: fill, radius: 2 });
        pen.strokeStyle = colour;
        pen.stroke();
      }
    }
    crowd?.draw(pen);
  }

  /** A cross where a note is missing, and a plus where one is extra. */
  #drawSlips(pen, lanes, stop) {
    const { start, pitch, status } = data.slips;
    for (let row = countUpTo(start, this.start); row < countUpTo(start, stop); row++) {
      const shown = clamp(pitch[row], data.pitches[0], data.pitches[1] - 1);
      const [x, y] = [this.xOf(start[row]), lanes.yOf(shown) + lanes.key / 2];
      const missing = status[row] === "missing";
      box(pen, missing ? colours.bad : colours.pin, x - 7, y - 7, 14, 14, { radius: missing ? 2 : 7 });
      label(pen, colours.card, missing ? "×" : "+", x, y + 0.5, { align: "center", size: 14, weight: 700 });
    }
  }

  #drawLyrics(pen, lanes, stop) {
    const { start, text } = data.lyrics;
    if (start.length && this.#scale < LYRICS_SCALE) {
      label(pen, colours.soft, "Zoom in to read the lyrics", KEYS_WIDTH + 6, lanes.lyrics + 15);
      return;
    }
    let free = -Infinity;
    for (let row = countUpTo(start, this.start - 1e-6); row < countUpTo(start, stop); row++) {
      const x = this.xOf(start[row]);
      if (free - x > 16) continue; // a syllable may give way a little, but not be shown far from its note
      const left = Math.max(x, free);
      free = left + label(pen, colours.ink, text[row], left, lanes.lyrics + 15, { size: 13 }) + 4;
    }
  }

  #drawPin(pen, lanes, pin) {
    const [x, text] = [this.xOf(pin.time), placeName(pin)];
    pen.font = fontOf(12, 600);
    const width = pen.measureText(text).width + 14;
    box(pen, colours.pin, x - 1, 4, 2, lanes.lyrics - 4);
    box(pen, colours.pin, x - 1, 4, width, 20, { radius: [0, 6, 6, 0] });
    label(pen, colours.card, text, x + 6, 14.5, { size: 12, weight: 600 });
    return width;
  }

  #drawKeys(pen, { drums, lyrics, times, key, yOf }) {
    box(pen, colours.card, 0, 0, KEYS_WIDTH - 1, this.height);
    for (let pitch = data.pitches[0]; pitch < data.pitches[1]; pitch++) {
      const y = yOf(pitch);
      if (BLACK_KEYS.includes(pitch % 12))
        box(pen, colours.soft, KEYS_WIDTH - 13, y + 0.5, 12, key - 1, { alpha: 0.4 });
      if (pitch % 12 === 0 && y > RULER_HEIGHT + 4)
        label(pen, colours.soft, `C${pitch / 12 - 1}`, 10, y + key / 2, { size: 10 });
    }
    label(pen, colours.soft, "Bar", 10, RULER_HEIGHT / 2, { size: 10 });
    if (this.#hasDrums) label(pen, colours.soft, "Drums", 7, drums + 17, { size: 10 });
    box(pen, colours.line, KEYS_WIDTH - 1, RULER_HEIGHT, 1, lyrics - RULER_HEIGHT);
    for (const y of new Set([RULER_HEIGHT, drums, lyrics, times]))
      box(pen, colours.line, 0, Math.round(y), this.width, 1);
  }
}
