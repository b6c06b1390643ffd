// What the report's scripts share.
// Times are seconds in the recording, and lengths are CSS pixels.

const CHUNK_SECONDS = data.sound.chunkSeconds;
const chunkElements = document.querySelectorAll("script.chunk");

/** One chunk's MIDI sound, recorded sound and spectrogram, each in base64. */
function chunk(index) {
  const [midi, recording, image] = chunkElements[index].textContent.split(" ");
  return { midi, recording, image };
}

/** The value for `key` from a Map that keeps only the `size` last used. */
function remembered(map, size, key, make) {
  const value = map.get(key) ?? make();
  map.delete(key);
  map.set(key, value);
  if (map.size > size) map.delete(map.keys().next().value);
  return value;
}

/** The row of a table with `start` and `end` that holds `time`, or -1. */
function rowAt(table, time) {
  const row = countUpTo(table.start, time + 1e-6) - 1;
  return row >= 0 && time < table.end[row] ? row : -1;
}

/** Make a button a switch. */
function onSwitch(button, listener) {
  button.onclick = () => {
    const pressed = button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", pressed);
    listener(pressed);
  };
}

/** The style sheet's colours, for the canvases. */
const colours = {};
const HUES = [255, 5, 175, 305, 85, 220, 135, 40, 335];
const partHue = (part) => HUES[part % HUES.length];

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names = ["card", "well", "line", "ink", "soft", "accent", "good", "doubt", "bad", "pin", "stage", "sound"];
  for (const name of names) colours[name] = style.getPropertyValue(`--${name}`).trim();
  const tone = style.getPropertyValue("--part-tone");
  colours.parts = data.parts.map((_, part) => `oklch(${tone} ${partHue(part)})`);
}

const pixelsByColour = new Map();

/** A CSS colour as the four bytes of one pixel. */
function pixelOf(colour) {
  if (!pixelsByColour.has(colour)) {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    box(pen, colour, 0, 0, 1, 1);
    pixelsByColour.set(colour, new Uint32Array(pen.getImageData(0, 0, 1, 1).data.buffer)[0]);
  }
  return pixelsByColour.get(colour);
}

/** Two canvases: one that is drawn when the view changes, and one above it for what moves with the playhead. */
class Plot {
  constructor(id) {
    this.element = byId(id);
    this.layers = [0, 1].map(() => this.element.appendChild(element("canvas")).getContext("2d"));
    this.stale = true;
  }

  paint(time) {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width) return;
    if (width !== this.width || height !== this.height || devicePixelRatio !== this.density) {
      Object.assign(this, { width, height, density: devicePixelRatio, stale: true });
      for (const { canvas } of this.layers) {
        [canvas.width, canvas.height] = [width * this.density, height * this.density];
      }
    }
    if (this.stale) this.#onLayer(0, (pen) => this.drawStill(pen));
    this.#onLayer(1, (pen) => this.drawMoving(pen, time));
    this.stale = false;
  }

  #onLayer(index, draw) {
    const pen = this.layers[index];
    pen.save();
    pen.scale(this.density, this.density);
    pen.clearRect(0, 0, this.width, this.height);
    pen.textBaseline = "middle";
    draw(pen);
    pen.restore();
  }

  /** Where a pointer event is, within the plot. */
  point(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  /** `begin` takes the point of a press, and returns {move, end}. Both get the point, and whether it has travelled. */
  onDrag(begin) {
    this.element.addEventListener("pointerdown", (press) => {
      if (press.button || !press.isPrimary) return;
      const { move, end } = begin(this.point(press));
      const gesture = (this.gesture = new AbortController());
      const on = (type, listener) =>
        this.element.addEventListener(type, listener, { signal: gesture.signal });
      let dragged = false;
      this.element.setPointerCapture(press.pointerId);
      on("pointermove", (event) => {
        dragged ||= Math.abs(event.clientX - press.clientX) > 3;
        if (dragged) move?.(this.point(event));
      });
      on("pointerup", (event) => end?.(this.point(event), dragged));
      on("lostpointercapture", () => gesture.abort());
    });
  }
}

function box(pen, colour, x, y, width, height, { alpha = 1, radius = 0 } = {}) {
  pen.fillStyle = colour;
  pen.globalAlpha = alpha;
  if (radius) {
    pen.beginPath();
    pen.roundRect(x, y, width, height, radius);
    pen.fill();
  } else pen.fillRect(x, y, width, height);
  pen.globalAlpha = 1;
}

const fontOf = (size, weight) => `${weight} ${size}px Inter, system-ui, sans-serif`;

/** Draw text, and return its width. */
function label(pen, colour, text, x, y, { align = "left", size = 11, weight = 400 } = {}) {
  Object.assign(pen, { fillStyle: colour, textAlign: align, font: fontOf(size, weight) });
  pen.fillText(text, x, y);
  return pen.measureText(text).width;
}
