// The controls for practice: a loop over a range of bars, and a slower speed.

/** The row of `data.bars` that passes `test` and starts nearest to `time`, or undefined. */
function nearestPlaying(test, time) {
  const distance = (row) => Math.abs(data.bars.start[row] - time);
  const rows = data.bars.start.flatMap((_, row) => (test(row) ? [row] : []));
  return rows.sort((one, other) => distance(one) - distance(other))[0];
}

class Practice {
  constructor(player) {
    this.player = player;
    const update = () => this.#update();
    byId("speed").onchange = byId("loop-from").onchange = byId("loop-to").onchange = update;
    onSwitch(byId("loop"), (pressed) => {
      if (pressed && !byId("loop-from").value) {
        const row = Math.max(countUpTo(data.bars.start, player.time + 1e-3) - 1, 0);
        byId("loop-from").value = data.bars.bar[row] ?? "";
        byId("loop-to").value = data.bars.bar[row + 3] > data.bars.bar[row] ? data.bars.bar[row + 3] : "";
      }
      update();
    });
  }

  /** Loop between two rows of `data.bars`. */
  loopOver(...rows) {
    const [first, last] = rows.map((row) => data.bars.bar[row]).sort((one, other) => one - other);
    [byId("loop-from").value, byId("loop-to").value] = [first, last];
    byId("loop").setAttribute("aria-pressed", true);
    this.#update();
  }

  #update() {
    const { bar, start, end } = data.bars;
    const from = byId("loop-from").valueAsNumber;
    const to = byId("loop-to").value ? byId("loop-to").valueAsNumber : from;
    const first = nearestPlaying((row) => bar[row] === from, this.player.time);
    const last = bar.findIndex((each, row) => row >= first && each === to && bar[row + 1] !== to);
    const looping = byId("loop").getAttribute("aria-pressed") === "true";
    byId("trouble").textContent = looping && last < 0 ? `The recording does not play bars ${from} to ${to}.` : "";
    const loop = looping && last >= 0 ? { start: start[first], end: Math.min(end[last], data.duration) } : null;
    this.player.practise(Number(byId("speed").value), loop);
  }
}
