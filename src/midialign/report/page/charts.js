// The views of the whole recording. A click or a drag on any of them moves the playhead.

class Timeline extends Plot {
  margins = { left: 36, right: 12, top: 8, bottom: 20 };

  constructor(id, seek) {
    super(id);
    const go = ({ x }) => seek(((x - this.margins.left) / this.innerWidth) * data.duration);
    this.onDrag(() => ({ move: go, end: go }));
  }

  get innerWidth() {
    return this.width - this.margins.left - this.margins.right;
  }

  get floor() {
    return this.height - this.margins.bottom;
  }

  xOf = (time) => this.margins.left + (time / data.duration) * this.innerWidth;

  /** Draw the axes for values from `low` to `high`, with [value, text] `ticks`. Returns the y of a value. */
  axes(pen, low, high, ticks) {
    const { left, top } = this.margins;
    const yOf = (value) => this.floor - clamp((value - low) / (high - low), 0, 1) * (this.floor - top);
    for (const [value, text] of ticks) {
      box(pen, colours.line, left, Math.round(yOf(value)), this.innerWidth, 1);
      label(pen, colours.soft, text, left - 7, yOf(value), { align: "right" });
    }
    for (const time of multiples(
      stepOver(TIME_STEPS, (64 * data.duration) / this.innerWidth),
      0,
      data.duration,
    )) {
      label(pen, colours.soft, clock(time), this.xOf(time), this.floor + 13, { align: "center" });
    }
    return yOf;
  }

  shadeDoubts(pen) {
    for (const { audio_start: start, audio_end: end } of data.doubtful) {
      const { top } = this.margins;
      box(pen, colours.doubt, this.xOf(start), top, this.xOf(end) - this.xOf(start), this.floor - top, {
        alpha: 0.13,
      });
    }
  }

  /** A curve through the points, which is broken before each row for which `breaks` is true. */
  curve(pen, colour, times, heights, { width = 2, dash = [], breaks = () => false } = {}) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round", lineCap: "round" });
    pen.setLineDash(dash);
    pen.beginPath();
    times.forEach((time, row) => pen[breaks(row) ? "moveTo" : "lineTo"](this.xOf(time), heights[row]));
    pen.stroke();
  }

  drawMoving(pen, time) {
    box(pen, colours.ink, this.xOf(time) - 0.5, this.margins.top, 1, this.floor - this.margins.top, {
      alpha: 0.7,
    });
  }
}

class Overview extends Timeline {
  margins = { left: 1, right: 1, top: 0, bottom: 0 };

  constructor(seek, roll) {
    super("overview", seek);
    this.roll = roll;
  }

  drawStill(pen) {
    const [top, height] = [4, this.height - 8];
    const across = (each) => [
      this.xOf(each.audio_start),
      this.xOf(each.audio_end) - this.xOf(each.audio_start),
    ];
    box(pen, colours.well, 1, top, this.innerWidth, height, { radius: 6 });
    for (const [x, width] of data.form.map(across)) {
      box(pen, colours.accent, x + 1, top, Math.max(width - 2, 1), height, { alpha: 0.17, radius: 6 });
    }
    for (const [x, width] of data.doubtful.map(across)) {
      box(pen, colours.doubt, x, top + height - 4, Math.max(width, 2), 4, { radius: 2 });
    }
    for (const passage of data.form) {
      const { first_bar: first, last_bar: last } = passage;
      const [x, width] = across(passage);
      const texts = first === last ? [`Bar ${first}`, first] : [`Bars ${first}–${last}`, `${first}–${last}`];
      pen.font = fontOf(12, 500);
      const text = texts.find((each) => pen.measureText(each).width + 16 < width);
      if (text) label(pen, colours.ink, text, x + 9, this.height / 2, { size: 12, weight: 500 });
    }
  }

  drawMoving(pen, time) {
    const { start, span } = this.roll;
    const width = Math.max(this.xOf(Math.min(start + span, data.duration)) - this.xOf(start), 3);
    box(pen, colours.accent, this.xOf(start), 1, width, this.height - 2, { alpha: 0.1, radius: 7 });
    Object.assign(pen, { strokeStyle: colours.accent, lineWidth: 1.5 });
    pen.stroke();
    box(pen, colours.ink, this.xOf(time) - 0.75, 1, 1.5, this.height - 2);
  }
}

class TimeMap extends Timeline {
  margins = { left: 52, right: 12, top: 8, bottom: 20 };

  drawStill(pen) {
    const every = stepOver(BAR_STEPS, (data.barTimes.length * 30) / this.height);
    const ticks = data.barTimes
      .slice(0, -1)
      .flatMap((time, row) => (row % every ? [] : [[time, `Bar ${data.barLabels[row]}`]]));
    this.yOf = this.axes(pen, 0, data.barTimes.at(-1), ticks);
    this.shadeDoubts(pen);
    data.segments.forEach(({ audio, midi }, index) => {
      const before = data.segments[index - 1];
      if (before) {
        const jump = [before.midi.at(-1), midi[0]].map(this.yOf);
        this.curve(pen, colours.soft, [before.audio.at(-1), audio[0]], jump, { width: 1, dash: [2, 4] });
      }
      this.curve(pen, colours.accent, audio, midi.map(this.yOf), { width: 2.5 });
    });
  }

  drawMoving(pen, time) {
    super.drawMoving(pen, time);
    const segment = data.segments.find(({ audio }) => audio[0] <= time && time < audio.at(-1));
    if (!segment) return;
    const { audio, midi } = segment;
    const knot = countUpTo(audio, time) - 1;
    const share = (time - audio[knot]) / (audio[knot + 1] - audio[knot]);
    const y = this.yOf(midi[knot] + share * (midi[knot + 1] - midi[knot]));
    box(pen, colours.ink, this.xOf(time) - 4, y - 4, 8, 8, { radius: 4 });
  }
}

class Tempo extends Timeline {
  drawStill(pen) {
    const { start, end, passage, played, written } = data.tempo;
    // One beat with a pause in it must not flatten the rest.
    const bounds = [played, written].flatMap((values) => {
      const sorted = Float64Array.from(values).sort();
      return [0.01, 0.99].map((share) => sorted[Math.floor(share * sorted.length)] ?? 120);
    });
    const [low, high] = [0.92 * Math.min(...bounds), 1.08 * Math.max(...bounds)];
    const ticks = [...multiples(stepOver(NUMBER_STEPS, (high - low) / 4), low, high)];
    const yOf = this.axes(
      pen,
      low,
      high,
      ticks.map((value) => [value, value]),
    );
    const times = start.map((time, row) => (time + end[row]) / 2);
    const breaks = (row) => passage[row] !== passage[row - 1];
    this.shadeDoubts(pen);
    this.curve(pen, colours.soft, times, written.map(yOf), { width: 1.25, dash: [4, 5], breaks });
    this.curve(pen, colours.accent, times, played.map(yOf), { width: times.length > 200 ? 1.5 : 2, breaks });
  }
}

class Confidence extends Timeline {
  drawStill(pen) {
    const yOf = this.axes(
      pen,
      0,
      1,
      [0, 0.5, 1].map((value) => [value, `${100 * value}%`]),
    );
    const { start, end, confidence } = data.bars;
    confidence.forEach((value, row) => {
      if (value === null) return;
      const [x, width] = [this.xOf(start[row]), this.xOf(end[row]) - this.xOf(start[row])];
      const [colour, gap] = [
        value < data.doubtfulBelow ? colours.doubt : colours.good,
        clamp(width / 6 - 0.3, 0, 2),
      ];
      const y = Math.min(yOf(value), this.floor - 2);
      box(pen, colour, x, y, width - gap, this.floor - y, { alpha: 0.25 });
      box(pen, colour, x, y, width - gap, 2);
    });
  }
}
