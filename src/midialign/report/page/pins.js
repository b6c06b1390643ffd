// Pins: bars that the user has tied to a moment. They are saved as the table that --anchors reads.

const placeName = ({ bar, beat }) =>
  beat === 1 ? `Bar ${bar}` : `Bar ${bar}, beat ${Number(beat.toFixed(2))}`;

const isAfter = (pin, other) => (pin.bar - other.bar || pin.beat - other.beat) > 0;
const SAME_PLAYING_SECONDS = 6; // a pin further than this from every playing of its bar marks another

/** Which playing of its bar a pin belongs to: the row in `data.bars`, or else a stretch of the recording. */
function playingOf({ bar, time }) {
  const distance = (row) => (data.bars.bar[row] === bar ? Math.abs(data.bars.start[row] - time) : Infinity);
  const nearest = data.bars.bar.reduce((best, _, row) => (distance(row) < distance(best) ? row : best), 0);
  return distance(nearest) < SAME_PLAYING_SECONDS ? nearest : `at ${Math.round(time / SAME_PLAYING_SECONDS / 2)}`;
}

class Pins {
  list = data.pins;
  #unsaved = false;

  constructor({ seek, onChange }) {
    Object.assign(this, { seek, onChange });
    byId("inputs").textContent = data.mending.inputs.join(", ");
    byId("save").onclick = () => this.#save();
    byId("to-pins").onclick = () => byId("saving").scrollIntoView({ behavior: "smooth", block: "end" });
    addEventListener("beforeunload", (event) => this.#unsaved && event.preventDefault());
    this.#render();
  }

  /** This moves the pin that is `dragged`, or else the one that the place has in the same playing. */
  add({ bar, beat, time }, dragged) {
    const isReplaced = (pin) =>
      pin.bar === bar && pin.beat === beat && (pin.time === dragged || playingOf(pin) === playingOf({ bar, time }));
    this.#change([...this.list.filter((pin) => !isReplaced(pin)), { bar, beat, time }]);
  }

  #change(list) {
    this.list = list.sort((one, other) => one.time - other.time);
    this.#unsaved = list.length > 0;
    this.#render();
    this.onChange();
  }

  #render() {
    const { list } = this;
    const crossed = list.findIndex((pin, row) => row && pin.time < list[row - 1].time + 0.001);
    const items = list.map((pin, row) => {
      const name = placeName(pin);
      const go = element(
        "button",
        { onclick: () => this.seek(pin.time) },
        `${name} at ${clock(pin.time, 2)}${row && !isAfter(pin, list[row - 1]) ? " (goes back)" : ""}`,
      );
      const remove = element(
        "button",
        { onclick: () => this.#change(list.filter((each) => each !== pin)) },
        "×",
      );
      remove.setAttribute("aria-label", `Remove the pin of ${name}`);
      return element(
        "li",
        { className: row === crossed || row + 1 === crossed ? "crossed" : "" },
        go,
        remove,
      );
    });
    byId("pins").replaceChildren(...items);
    byId("pin-trouble").textContent =
      crossed < 0
        ? ""
        : `${placeName(list[crossed])} is pinned to the same moment as ${placeName(list[crossed - 1])}. Move or remove one.`;
    byId("saving").hidden = byId("to-pins").hidden = !list.length;
    byId("to-pins").textContent = `${list.length} pin${list.length > 1 ? "s" : ""} ↓`;
    byId("save").disabled = crossed >= 0;
    byId("commands").replaceChildren(
      ...Object.entries(data.mending.commands).flatMap(([shell, command]) => [
        ...(shell ? [element("p", {}, shell)] : []),
        element("code", {}, this.#named(command)),
      ]),
    );
  }

  get #table() {
    const rows = this.list.map(({ bar, beat, time }) => `${bar},${beat},${time.toFixed(4)}\n`);
    return `bar,beat,audio_s\n${rows.join("")}`;
  }

  /** Other pins get other file names, so that a browser need not rename a download, and no result is replaced. */
  #named(text) {
    const content = this.#table + JSON.stringify(data.mending.settings);
    const digest = [...content].reduce((total, each) => (total * 131 + each.charCodeAt(0)) % 1679609, 0);
    return text.replaceAll(data.mending.mark, digest.toString(36).padStart(4, "0"));
  }

  #save() {
    const { anchors, settings } = data.mending;
    const download = (name, text, type) => {
      const href = URL.createObjectURL(new Blob([text], { type }));
      element("a", { href, download: this.#named(name) }).click();
    };
    download(anchors, this.#table, "text/csv");
    if (settings) download(settings.name, JSON.stringify(settings.values), "application/json");
    this.#unsaved = false;
  }
}
