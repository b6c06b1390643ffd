const byId = (id) => document.getElementById(id);
const [sound, remark, seek] = ["sound", "remark", "seek"].map(byId);
const scale = [...byId("scale").children];
const SKIP_SECONDS = 10;
const LEAST_HEARD_MS = 1000; // of the pair that follows a rating, so that a second press cannot rate it

let pair = null; // the server's state of the pair that is shown
let busy = false; // keys wait while a rating is saved, so that none lands on the wrong pair
let ratableFrom = 0; // on the clock of performance.now
let saving = Promise.resolve(); // of a remark
const sounds = new Map(); // by number: that of the pair shown, and of the one that comes next

async function request(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body), keepalive: true };
  const response = await fetch(path, options).catch(() => {
    throw new Error("midialign rate has stopped. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function say(text, fault = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("fault", fault);
}

function soundOf(number) {
  if (!sounds.has(number)) {
    const blob = request(`sound/${number}`).then((response) => response.blob());
    blob.catch(() => sounds.delete(number));
    sounds.set(number, blob);
  }
  return sounds.get(number);
}

async function loadSound({ number, next }) {
  for (const kept of sounds.keys()) if (kept !== number && kept !== next) sounds.delete(kept);
  URL.revokeObjectURL(sound.src);
  sound.removeAttribute("src");
  sound.load();
  showTime();
  try {
    const blob = await soundOf(number);
    if (pair.number !== number) return;
    sound.src = URL.createObjectURL(blob);
    sound.play().catch(() => {}); // a browser plays nothing before the first key
    if (next !== null) soundOf(next);
  } catch (error) {
    if (pair.number === number) say(`This pair cannot be played: ${error.message}`, true);
  }
  if (pair.number === number) ratableFrom = Math.min(ratableFrom, performance.now() + LEAST_HEARD_MS);
}

function showTime() {
  const clock = (time) => `${Math.floor(time / 60)}:${String(Math.floor(time % 60)).padStart(2, "0")}`;
  const ready = sound.duration > 0;
  byId("time").textContent = ready ? `${clock(sound.currentTime)} / ${clock(sound.duration)}` : "Loading…";
  byId("play").textContent = sound.paused ? "Play" : "Pause";
  byId("play").disabled = !ready;
  seek.value = ready ? sound.currentTime / sound.duration : 0;
}

function show(state) {
  const another = state.number !== pair?.number;
  pair = state;
  byId("place").textContent = `Pair ${pair.number + 1} of ${pair.total}`;
  byId("count").textContent = `${pair.rated} rated`;
  Object.assign(byId("progress"), { max: pair.total, value: pair.rated });
  byId("audio").textContent = pair.audio;
  byId("midi").textContent = pair.midi;
  remark.value = pair.remark;
  for (const button of scale) button.setAttribute("aria-pressed", Number(button.value) === pair.rating);
  if (another) loadSound(pair);
}

async function exclusively(action) {
  if (busy) return;
  busy = true;
  try {
    saveRemark();
    await saving;
    await action();
  } catch (error) {
    say(error.message, true);
  } finally {
    busy = false;
  }
}

async function open(number, note = "") {
  show(await (await request(`pair/${number}`)).json());
  say(pair.rated === pair.total ? `${note} Every pair is rated. You can close this page.` : note);
}

async function save(rating) {
  try {
    return await (await request(`pair/${pair.number}`, { rating, remark: remark.value })).json();
  } catch (error) {
    throw new Error(`Not saved: ${error.message}`);
  }
}

function saveRemark() {
  if (!pair || remark.value === pair.remark) return;
  const unsaved = pair;
  const before = pair.remark;
  pair.remark = remark.value;
  saving = save(pair.rating).then(
    () => say("Saved the remark."),
    (error) => {
      unsaved.remark = before;
      say(error.message, true);
    },
  );
}

const rate = (rating) =>
  exclusively(async () => {
    if (performance.now() < ratableFrom) return;
    const saved = await save(rating);
    if (saved.next !== null) ratableFrom = Infinity;
    await open(saved.next ?? saved.number, `Saved ${rating} for pair ${saved.number + 1}.`);
  });
const move = (by) =>
  exclusively(() => {
    ratableFrom = 0;
    return open((pair.number + by + pair.total) % pair.total);
  });
const togglePlay = () => (sound.paused ? sound.play().catch(() => {}) : sound.pause());
const skip = (seconds) => (sound.currentTime = Math.max(sound.currentTime + seconds, 0));

const KEYS = {
  " ": togglePlay,
  arrowleft: () => skip(-SKIP_SECONDS),
  arrowright: () => skip(SKIP_SECONDS),
  r: () => remark.focus(),
  p: () => move(-1),
  n: () => move(1),
  ...Object.fromEntries(scale.map((button) => [button.value, () => rate(Number(button.value))])),
};

document.addEventListener("keydown", (event) => {
  if (event.target === remark) {
    if ((event.key === "Enter" || event.key === "Escape") && !event.isComposing) remark.blur();
    return;
  }
  const action = KEYS[event.key.toLowerCase()];
  if (!action || !pair || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // a held key must not rate pair after pair
});
remark.addEventListener("change", saveRemark);
addEventListener("pagehide", saveRemark);
for (const button of scale) {
  button.addEventListener("click", ({ detail }) => {
    if (detail) button.blur(); // after a click with the mouse, Enter must not press it again
    rate(Number(button.value));
  });
}
byId("play").addEventListener("click", togglePlay);
byId("previous").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
seek.addEventListener("input", () => (sound.currentTime = seek.value * (sound.duration || 0)));
for (const name of ["timeupdate", "durationchange", "play", "pause"]) sound.addEventListener(name, showTime);

exclusively(() => open(""));
