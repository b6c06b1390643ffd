// The piano roll over the spectrogram, with its bar numbers, drums, lyrics and pins.

const KEYS_WIDTH = 44;
const RULER_HEIGHT = 28;
const SHORTEST_VIEW = 0.5;
const LONGEST_VIEW = Math.min(600, Math.max(data.duration, SHORTEST_VIEW));
const BLACK_KEYS = [1, 3, 6, 8, 10];
const isDrum = (note) => data.parts[data.notes.part[note]].drum;
// General MIDI's drums in three rows, from the top: cymbals and the rest, snares and toms, kicks.
const drumRow = (pitch) => ([35, 36].includes(pitch) ? 2 : [37, 38, 39, 40, 41, 43, 45, 47, 48, 50].includes(pitch) ? 1 : 0);

class Roll extends Plot {
  start = 0;
  span = Math.min(16, LONGEST_VIEW);
  following = true;
  showsSound = true;
  hiddenParts = new Set();
  #flags = []; // the bar numbers and pins that can be dragged
  #dragged = null;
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
    this.following = false;
    if (zooms) this.zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), this.timeAt(this.point(event).x));
    else this.show(this.start + sideways / this.#scale);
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
        if (pin) this.pins.add(pin);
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
    pen.imageSmoothingQuality = this.span > 30 ? "medium" : "low";
    if (this.showsSound) this.spectrogram.draw(pen, this.start, stop, this.xOf, RULER_HEIGHT, lanes.drums - RULER_HEIGHT);
    this.#drawDoubts(pen, lanes);
    this.#drawBars(pen, lanes, stop);
    this.#drawNotes(pen, lanes, this.start, stop, 0.28);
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
      if (right - left > 70) label(pen, colours.doubt, "Doubtful", left + 7, RULER_HEIGHT + 13, { weight: 600 });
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
        const flag = label(pen, colours.ink, bar[row], x + 6, RULER_HEIGHT / 2, { size: 12, weight: 600 }) + 12;
        this.#flags.push({ bar: bar[row], beat: 1, time: start[row], width: flag });
        free = x + flag;
      } else if (showsBeats) box(pen, colours.ink, x, RULER_HEIGHT, 1, lanes.lyrics - RULER_HEIGHT, { alpha: 0.07 });
    }
  }

  /** The notes that sound between two times. They are outlined, so that the recording shows through. */
  #drawNotes(pen, { drums, key, yOf }, from, to, fill) {
    const { start, end, pitch, velocity, part } = data.notes;
    const [first, last] = [countUpTo(this.#endsSoFar, from - 0.1), countUpTo(start, to)];
    const outlined = this.#scale > 20 && last - first < 3000;
    for (let note = first; note < last; note++) {
      const drum = isDrum(note);
      if ((drum ? start[note] + 0.1 : end[note]) < from || this.hiddenParts.has(part[note])) continue;
      const [x, colour] = [this.xOf(start[note]), colours.parts[part[note]]];
      if (drum) {
        const [y, alpha] = [drums + 4 + 9 * drumRow(pitch[note]), 0.35 + velocity[note] / 200];
        box(pen, colour, x, y, from === to ? 4 : clamp(this.#scale / 25, 1, 2.5), 8, { alpha });
      } else if (pitch[note] >= data.pitches[0] && pitch[note] < data.pitches[1]) {
        const [y, width] = [yOf(pitch[note]), Math.max(this.xOf(end[note]) - x - 1, 1.5)];
        if (outlined) {
          box(pen, colour, x + 0.5, y, width, key, { alpha: fill, radius: 2 });
          pen.strokeStyle = colour;
          pen.lineWidth = 1.2;
          pen.stroke();
        } else box(pen, colour, x, y + key / 6, width, (key * 2) / 3, { alpha: 0.7 });
      }
    }
  }

  #drawLyrics(pen, lanes, stop) {
    const { start, text } = data.lyrics;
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
      if (BLACK_KEYS.includes(pitch % 12)) box(pen, colours.soft, KEYS_WIDTH - 13, y + 0.5, 12, key - 1, { alpha: 0.4 });
      if (pitch % 12 === 0 && y > RULER_HEIGHT + 4) label(pen, colours.soft, `C${pitch / 12 - 1}`, 10, y + key / 2, { size: 10 });
    }
    label(pen, colours.soft, "Bar", 10, RULER_HEIGHT / 2, { size: 10 });
    if (this.#hasDrums) label(pen, colours.soft, "Drums", 7, drums + 17, { size: 10 });
    box(pen, colours.line, KEYS_WIDTH - 1, RULER_HEIGHT, 1, lyrics - RULER_HEIGHT);
    for (const y of new Set([RULER_HEIGHT, drums, lyrics, times])) box(pen, colours.line, 0, Math.round(y), this.width, 1);
  }
}
