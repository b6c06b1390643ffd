// Joins the player, the plots and the pins to the page's controls and to the keyboard.

const SLIP_LEAD = 1; // seconds before a slip, from which it is heard
let frameRequested = false;

function repaint() {
  if (!frameRequested) requestAnimationFrame(paint);
  frameRequested = true;
}

function seek(time) {
  roll.following = true;
  player.seek(time);
}

const player = new Player(repaint, (message) => (byId("trouble").textContent = message));
const pins = new Pins({ seek, onChange: () => roll.show(roll.start) });
const roll = new Roll({ seek, pins, onChange: repaint });
const practice = new Practice(player);
const sheet = new Sheet({ player, onBar: playBar, onLoad: repaint });
const plots = [
  sheet,
  roll,
  new Overview(seek, roll),
  new TimeMap("map", seek),
  new Tempo("tempo", seek),
  new Confidence("confidence", seek),
];
const downbeats = data.beats.start.flatMap((time, row) =>
  data.beats.beat[row] === 1 ? [{ time, bar: data.beats.bar[row] }] : [],
);
const downbeatTimes = downbeats.map(({ time }) => time);
let barIsTyped = false; // until the user types a bar to pin, the field shows the nearest

function playBar(row, loops) {
  if (loops) practice.loopOver(Math.max(countUpTo(data.bars.start, player.time + 1e-3) - 1, 0), row);
  else seek(data.bars.start[row]);
  if (!player.playing) player.toggle();
}

function nearestBar(time) {
  const after = countUpTo(downbeatTimes, time);
  const near = downbeats.slice(Math.max(after - 1, 0), after + 1);
  return near.sort((one, other) => Math.abs(one.time - time) - Math.abs(other.time - time))[0]?.bar ?? 1;
}

function paint() {
  const { time, playing } = player;
  roll.follow(time, playing);
  frameRequested = false;
  for (const plot of plots) plot.paint(time);
  const beat = rowAt(data.beats, time);
  byId("clock").textContent = clock(time, 2);
  byId("place").textContent =
    beat < 0 ? `of ${clock(data.duration)}` : `Bar ${data.beats.bar[beat]}, beat ${data.beats.beat[beat]}`;
  byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
  if (!barIsTyped && document.activeElement !== byId("pin-bar")) byId("pin-bar").value = nearestBar(time);
  if (playing) repaint();
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  readColours();
  for (const plot of plots) plot.stale = true;
  repaint();
}

function setMix(percent) {
  byId("mix").value = percent;
  player.set({ mix: percent / 100 });
}

function stepBar(direction) {
  const back = player.playing ? 0.4 : 0.001; // while playing, the bar that has just begun is not "back"
  const row =
    direction > 0
      ? countUpTo(downbeatTimes, player.time + 0.001)
      : countUpTo(downbeatTimes, player.time - back) - 1;
  seek(downbeatTimes[row] ?? player.time + 2 * direction);
}

function nextDoubt() {
  const next =
    data.doubtful.find(({ audio_start: start }) => start > player.time + 0.001) ?? data.doubtful[0];
  if (next) seek(next.audio_start);
}

function nextSlip() {
  const times = data.slips.start.map((time) => Math.max(time - SLIP_LEAD, 0));
  if (times.length) seek(times.find((time) => time > player.time + 0.001) ?? times[0]);
}

function addPartSwitches() {
  const played = new Set(data.notes.part);
  data.parts.forEach(({ name, absent }, part) => {
    if (!played.has(part)) return;
    const button = element(
      "button",
      { title: "Show or hide these notes" },
      absent ? `${name} (not heard)` : name,
    );
    button.setAttribute("aria-pressed", true);
    button.style.setProperty("--hue", partHue(part));
    onSwitch(button, (shown) => {
      roll.hiddenParts[shown ? "delete" : "add"](part);
      roll.show(roll.start);
    });
    byId("parts").append(button);
  });
}

/** The times among the findings lead to their place. */
function linkTimes() {
  for (const line of document.querySelectorAll('[data-kind="Doubtful"] dd, [data-kind="No MIDI"] dd')) {
    const pieces = line.textContent.split(/(\d+:[\d:]+–[\d:]+)/).map((text, index) => {
      if (index % 2 === 0) return text;
      const time = text
        .split("–")[0]
        .split(":")
        .reduce((total, each) => 60 * total + Number(each), 0);
      return element("button", { onclick: () => seek(time) }, text);
    });
    line.replaceChildren(...pieces);
  }
}

const press = (id) => () => byId(id).click();
const KEYS = {
  " ": press("play"),
  arrowleft: ({ shiftKey }) => (shiftKey ? seek(player.time - 0.01) : stepBar(-1)),
  arrowright: ({ shiftKey }) => (shiftKey ? seek(player.time + 0.01) : stepBar(1)),
  "+": press("zoom-in"),
  "=": press("zoom-in"),
  "-": press("zoom-out"),
  0: () => seek(0),
  1: () => setMix(0),
  2: () => setMix(50),
  3: () => setMix(100),
  c: press("click"),
  s: press("split"),
  t: press("theme"),
  d: nextDoubt,
  n: nextSlip,
  l: press("loop"),
  p: () => pins.add({ bar: nearestBar(player.time), beat: 1, time: player.time }),
};

addEventListener("keydown", (event) => {
  const [key, { target }] = [event.key.toLowerCase(), event];
  const isTheirs =
    target.type === "number" ||
    (target.tagName === "SELECT" && key.startsWith("arrow")) ||
    (target.type === "range" && key.startsWith("arrow")) ||
    (target.tagName === "BUTTON" && key === " ");
  if (!KEYS[key] || isTheirs || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[key](event);
});
// A control that was used with the mouse gives up the focus, so that Space and the arrows still steer the player.
addEventListener("click", ({ target, detail }) => detail && target.closest("button, #mix")?.blur());
addEventListener("resize", repaint);

byId("play").onclick = () => {
  roll.following = true;
  player.toggle();
};
byId("mix").oninput = ({ target }) => setMix(target.valueAsNumber);
byId("zoom-in").onclick = () => roll.zoom(1.6, player.time);
byId("zoom-out").onclick = () => roll.zoom(1 / 1.6, player.time);
byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
onSwitch(byId("click"), (click) => player.set({ click }));
onSwitch(byId("split"), (split) => player.set({ split }));
onSwitch(byId("sound"), (shown) => {
  roll.showsSound = shown;
  roll.show(roll.start);
});
byId("pin-bar").min = data.barLabels.reduce((least, each) => Math.min(least, each));
byId("pin-bar").max = data.barLabels.reduce((most, each) => Math.max(most, each));
byId("pin-bar").oninput = () => (barIsTyped = true);
byId("pin-form").onsubmit = (event) => {
  event.preventDefault();
  barIsTyped = false;
  pins.add({ bar: byId("pin-bar").valueAsNumber, beat: 1, time: player.time });
  byId("pin-bar").blur();
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
setTheme(prefersDark.matches);
addPartSwitches();
linkTimes();
