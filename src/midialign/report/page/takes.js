// Several recordings on one axis of places. One is heard at a time, and a switch keeps the place.

const MARGINS = { left: 44, right: 10, top: 8, bottom: 20 };
const players = [...document.querySelectorAll("script.sound")].map(
  ({ textContent }) => new Audio(URL.createObjectURL(new Blob([bytesOf(textContent)], { type: "audio/mpeg" }))),
);
const spans = data.takes.flatMap(({ passages }) => passages.map(({ places }) => [places[0], places.at(-1)]));
const [firstPlace, lastPlace] = [Math.min(...spans.flat()), Math.max(...spans.flat())];
let heard = 0;
let charts = [];

const holding = (take, axis, value) =>
  data.takes[take].passages.filter((each) => each[axis][0] <= value && value <= each[axis].at(-1));

function along(xs, ys, x) {
  const knot = clamp(countUpTo(xs, x) - 1, 0, xs.length - 2);
  return ys[knot] + ((x - xs[knot]) / (xs[knot + 1] - xs[knot] || 1)) * (ys[knot + 1] - ys[knot]);
}

/** The time that is heard, its place if it has one, and which playing of that place this is. */
function position() {
  const time = Math.max(players[heard].currentTime - data.delay, 0);
  const [passage] = holding(heard, "times", time);
  if (!passage) return { time };
  const place = along(passage.times, passage.places, time);
  return { time, place, playing: holding(heard, "places", place).indexOf(passage) };
}

/** Hear a take from a place. One that lacks the place goes to the nearest that it has. */
function go(take, place, playing = 0) {
  const { passages } = data.takes[take];
  const nearest = ({ places }) => clamp(place, places[0], places.at(-1));
  const distance = (passage) => Math.abs(nearest(passage) - place);
  const holders = holding(take, "places", place);
  const passage = holders[playing] ?? holders.at(-1) ?? [...passages].sort((a, b) => distance(a) - distance(b))[0];
  const plays = !players[heard].paused;
  players[heard].pause();
  heard = take;
  if (passage) players[take].currentTime = along(passage.places, passage.times, nearest(passage)) + data.delay + 1e-3;
  byId("trouble").textContent = passage && distance(passage) < 0.5 ? "" : "This recording lacks that place.";
  if (plays) play();
  paint();
}

function switchTo(take) {
  const { time, place, playing } = position();
  const before = data.takes[heard].passages.findLast(({ times }) => times[0] <= time);
  if (take !== heard) go(take, place ?? before?.places.at(-1) ?? firstPlace, playing);
}

function play() {
  players[heard].play().catch((error) => {
    if (error.name !== "AbortError") byId("trouble").textContent = `This browser cannot play the sound: ${error.message}`;
  });
}

function drawChart({ title, curves }) {
  const svg = drawing("svg", { role: "img", "aria-label": title });
  byId("charts").append(element("figure", { className: "card" }, element("h2", {}, title), svg));
  const { width, height } = svg.getBoundingClientRect();
  const [inner, floor] = [width - MARGINS.left - MARGINS.right, height - MARGINS.bottom];
  const sorted = Float64Array.from(curves.flatMap(([, values]) => values.filter((each) => each !== null))).sort();
  const [least, most] = [0.01, 0.99].map((share) => sorted[Math.floor(share * sorted.length)] ?? 0);
  const [low, high] = [least - 0.1 * (most - least) - 1, most + 0.1 * (most - least) + 1];
  const xOf = (place) => MARGINS.left + ((place - firstPlace) / (lastPlace - firstPlace)) * inner;
  const yOf = (value) => floor - clamp((value - low) / (high - low), 0, 1) * (floor - MARGINS.top);
  for (const value of multiples(stepOver(NUMBER_STEPS, (high - low) / 6), low, high)) {
    const y = yOf(value);
    svg.append(drawing("line", { x1: MARGINS.left, x2: width - MARGINS.right, y1: y, y2: y }));
    svg.append(drawing("text", { x: MARGINS.left - 6, y: y + 4, "text-anchor": "end" }, value));
  }
  const step = stepOver(data.bars ? BAR_STEPS : TIME_STEPS, (64 * (lastPlace - firstPlace)) / inner);
  for (const place of multiples(step, firstPlace, lastPlace - step / 4)) {
    const text = data.bars ? `Bar ${data.bars[place]}` : clock(place);
    svg.append(drawing("text", { x: xOf(place), y: height - 4, "text-anchor": "middle" }, text));
  }
  const paths = curves.map(([places, values], take) => {
    const point = (place, at) => `${values[at - 1] == null ? "M" : "L"}${xOf(place)} ${yOf(values[at])}`;
    const d = places.map((place, at) => (place === null ? "" : point(place, at))).join("");
    return drawing("path", { d, stroke: data.takes[take].colour });
  });
  const playhead = drawing("line", { class: "playhead", y1: MARGINS.top, y2: floor });
  svg.append(...paths, playhead);
  svg.onclick = ({ clientX }) => {
    const share = clamp((clientX - svg.getBoundingClientRect().left - MARGINS.left) / inner, 0, 1);
    go(heard, firstPlace + share * (lastPlace - firstPlace));
  };
  return { paths, playhead, xOf };
}

function paint() {
  const { time, place } = position();
  const bar = data.bars?.[Math.floor(place + 1e-3)];
  byId("clock").textContent = clock(time, 2);
  byId("place").textContent = bar === undefined ? "" : `Bar ${bar}`;
  byId("play").setAttribute("aria-label", players[heard].paused ? "Play" : "Pause");
  [...byId("takes").children].forEach((button, take) => button.setAttribute("aria-pressed", take === heard));
  for (const { paths, playhead, xOf } of charts) {
    paths.forEach((path, take) => path.classList.toggle("heard", take === heard));
    for (const end of ["x1", "x2"]) playhead.setAttribute(end, place === undefined ? -9 : xOf(place));
  }
}

function follow() {
  paint();
  requestAnimationFrame(follow);
}

function layOut() {
  byId("charts").replaceChildren();
  charts = data.charts.map(drawChart);
}

data.takes.forEach(({ name, note, colour }, take) => {
  const button = element("button", { onclick: () => switchTo(take) }, `${take + 1} ${name}`, element("small", {}, note));
  button.style.setProperty("--take", colour);
  byId("takes").append(button);
});
byId("play").onclick = () => (players[heard].paused ? play() : players[heard].pause());
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (data.takes[event.key - 1]) switchTo(event.key - 1);
  if (event.key !== " " || event.target.tagName === "BUTTON") return;
  event.preventDefault();
  byId("play").click();
});
addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
addEventListener("resize", layOut);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => (document.documentElement.dataset.theme = prefersDark.matches ? "dark" : "light");
prefersDark.onchange();
layOut();
follow();
