// The engraved score. It marks what sounds, and turns to the system that holds it.

const PHONE_WIDTH = 700;
const DRAWING_TAGS = "svg g defs symbol path use rect ellipse circle line polygon polyline text tspan".split(" ");
const PITCH_NAMES = "C C♯ D E♭ E F F♯ G A♭ A B♭ B".split(" ");
const pitchName = (pitch) => `${PITCH_NAMES[pitch % 12]}${Math.floor(pitch / 12) - 1}`;

class Sheet {
  #view = byId("sheet");
  #layouts = null;
  #shown = -1; // the layout
  #byId = new Map();
  #lit = new Set();
  #bar = -1;

  /** `onBar` is told the row of `data.bars` that was clicked, and whether with Shift. */
  constructor({ player, onBar, onLoad }) {
    this.#view.hidden = byId("sheet-key").hidden = !data.sheet;
    if (!data.sheet) return;
    this.#view.onclick = ({ target, shiftKey }) => {
      const id = target.closest(".measure")?.dataset.id;
      const row = nearestPlaying((each) => data.sheet.bars[each] === id, player.time);
      if (row !== undefined) onBar(row, shiftKey);
    };
    const bytes = bytesOf(byId("engraving").textContent);
    new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json().then(({ layouts, font }) => {
      if (font) document.fonts.add(new FontFace("Leipzig", bytesOf(font)));
      this.#layouts = layouts;
      onLoad();
    });
  }

  paint(time) {
    if (!this.#layouts) return;
    const layout = Number(this.#view.clientWidth < PHONE_WIDTH);
    if (layout !== this.#shown) this.#lay(layout);
    const { start, end } = data.notes;
    const lit = new Set();
    for (let row = countUpTo(start, time + 1e-3) - 1; row >= 0 && start[row] > time - 12; row--) {
      if (end[row] > time + 2e-3) lit.add(this.#byId.get(data.sheet.notes[row]));
    }
    const bar = rowAt(data.bars, time);
    const measure = this.#byId.get(data.sheet.bars[bar]);
    lit.add(measure);
    for (const each of new Set([...this.#lit, ...lit])) each?.classList.toggle("now", lit.has(each));
    if (bar !== this.#bar && measure) this.#turnTo(measure.closest("#sheet > svg"));
    [this.#lit, this.#bar] = [lit, bar];
  }

  /** Turn when the system leaves the view, or is the last that shows, so that the next can be read ahead. */
  #turnTo(system) {
    const view = this.#view.getBoundingClientRect();
    const { top } = system.getBoundingClientRect();
    const { bottom } = (system.nextElementSibling ?? system).getBoundingClientRect();
    if (top < view.top - 1 || bottom > view.bottom + 1) this.#view.scrollBy({ top: top - view.top });
  }

  #lay(layout) {
    const systems = this.#layouts[layout].map((text) => {
      const system = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
      for (const each of system.querySelectorAll("*")) if (!DRAWING_TAGS.includes(each.localName)) each.remove();
      return system;
    });
    this.#view.replaceChildren(...systems);
    const marked = [...this.#view.querySelectorAll(".note, .measure")];
    [this.#shown, this.#bar, this.#byId] = [layout, -1, new Map(marked.map((each) => [each.dataset.id, each]))];

    // All that is measured comes first, since each change would make the browser lay the page out again.
    const areas = [...this.#view.querySelectorAll(".measure")].map((measure) => {
      const lines = [...measure.querySelectorAll(".staff > path")].map((line) => line.getBBox());
      const [{ x, y, width } = measure.getBBox(), last] = [lines[0], lines.at(-1)];
      return [measure, { x, y: y - 300, width, height: (last?.y ?? y) - y + 600 }];
    });
    const slips = data.sheet.slips.map((id) => this.#byId.get(id));
    const places = slips.map((note) => note?.getBBox());
    for (const [measure, area] of areas) measure.prepend(drawing("rect", { ...area, class: "area" }));
    data.bars.confidence.forEach((value, row) => {
      if (value !== null && value < data.doubtfulBelow) this.#byId.get(data.sheet.bars[row])?.classList.add("doubtful");
    });
    const tops = new Map(areas.map(([measure, { y }]) => [measure, y]));
    slips.forEach((note, row) => {
      if (!note) return;
      const [status, measure] = [data.slips.status[row], note.closest(".measure")];
      const title = drawing("title", {}, `${status} ${pitchName(data.slips.pitch[row])} at ${clock(data.slips.start[row], 2)}`);
      if (status === "missing") {
        note.classList.add("missing");
        note.append(title);
      } else {
        const cross = `M${places[row].x + 110} ${tops.get(measure) - 130}v260m-130 -130h260`;
        measure.append(drawing("path", { d: cross, class: "extra" }, title));
      }
    });
  }
}
