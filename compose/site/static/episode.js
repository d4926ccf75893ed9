// Keeps the videos, map, timeline and decision on one playhead. Saved text only ever becomes text nodes.
// Time is in moments: 0 is the reset, and frame f of the recording is moment f + 1.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const videos = [$("ego"), $("exo")].filter(Boolean);
const lastMoment = data.points.length - 1;
const opened = new Set(); // Folds stay open from one decision to the next.
let moment = 0;
let step = -1;
let playing = null;

const clamp = (value, high) => Math.max(0, Math.min(value, high));
const stepCausing = (at) => clamp(data.seen.findLastIndex((seen) => seen < at), data.decisions.length - 1);
const videoTime = (index, at) => (Math.max(at - data.firstMoments[index], 0) + 0.5) / data.fps;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.dir = "auto";
  node.append(...children);
  return node;
}

function definitions(rows) {
  return rows.flatMap(([label, text, tone = ""]) => [element("dt", tone, label), element("dd", tone, text)]);
}

function fold(key, title, text) {
  const details = element("details", "", element("summary", "", title), element("pre", "", text));
  details.open = opened.has(key);
  details.addEventListener("toggle", () => (details.open ? opened.add(key) : opened.delete(key)));
  return details;
}

function attempt({ title, usage, prompt, reply, error }) {
  const parts = [element("h3", "", title, " ", element("small", "", usage))];
  if (error !== null) parts.push(element("p", "bad", error));
  parts.push(fold(`${title} prompt`, "Prompt", prompt.map((line) => data.lines[line]).join("\n")));
  if (reply !== null) parts.push(fold(`${title} reply`, "Reply", reply));
  return element("div", "attempt", ...parts);
}

function showDecision(index) {
  const decision = data.decisions[index];
  if (index === step || !decision) return;
  $("steps").children[step]?.removeAttribute("aria-current");
  $("steps").children[index]?.setAttribute("aria-current", "step");
  step = index;
  $("heading").textContent = decision.heading;
  Object.assign($("permalink"), { href: `#step-${step + 1}`, hidden: false });
  $("image-link").hidden = !decision.image;
  if (decision.image) $("image").src = $("image-link").href = decision.image;
  $("verdict").replaceChildren(...definitions(decision.verdict));
  $("fields").replaceChildren(...definitions(decision.fields));
  $("attempts").replaceChildren(...decision.attempts.map(attempt));
}

function show(at, index) {
  moment = clamp(at, lastMoment);
  showDecision(index ?? stepCausing(moment));
  $("scrubber").value = moment;
  $("clock").textContent = `${moment ? `frame ${moment - 1}` : "start"} · ${(moment / data.fps).toFixed(2)} s`;
  document.querySelector(".timeline").style.setProperty("--playhead", `${(100 * moment) / (lastMoment || 1)}%`);
  $("trail").setAttribute("points", data.points.slice(0, moment + 1).join(" "));
  $("walker").setAttribute("transform", `translate(${data.points[moment]}) rotate(${data.headings[moment]})`);
}

function seek(at, index) {
  cancelAnimationFrame(playing);
  playing = null;
  $("play").textContent = "Play";
  show(at, index);
  videos.forEach((video, which) => {
    video.pause();
    video.currentTime = videoTime(which, moment);
  });
}

function remember() {
  if (step >= 0) history.replaceState(null, "", `#step-${step + 1}`);
}

function seekDecision(index) {
  index = clamp(index, data.decisions.length - 1);
  seek(data.seen[index] ?? lastMoment, index);
  remember();
}

function togglePlay() {
  if (playing !== null) {
    seek(moment, step);
    return remember();
  }
  if (moment === lastMoment) seek(0);
  $("play").textContent = "Pause";
  for (const video of videos) video.play().catch(() => {}); // Pausing at once rejects the promise.
  let [position, before] = [moment, null];
  const tick = (now) => {
    const [leader, follower] = videos.filter((video) => !video.error);
    position += (((now - (before ?? now)) * data.fps) / 1000) * $("speed").value;
    before = now;
    if (follower) {
      position = leader.ended ? lastMoment : leader.currentTime * data.fps + data.firstMoments[0];
      const due = videoTime(1, position - 0.5);
      if (!follower.seeking && Math.abs(follower.currentTime - due) > 0.1) follower.currentTime = due;
    }
    if (position >= lastMoment) return seekDecisionAtEnd();
    show(Math.floor(position), Math.floor(position) === moment ? step : undefined);
    playing = requestAnimationFrame(tick);
  };
  playing = requestAnimationFrame(tick);
}

function seekDecisionAtEnd() {
  seek(lastMoment, data.seen.length - 2);
  remember();
}

function followAddress() {
  const number = /^#step-(\d+)$/.exec(location.hash)?.[1];
  if (number) seekDecision(number - 1);
  else seek(0);
}

const KEYS = {
  ArrowLeft: () => seekDecision(step - 1),
  ArrowRight: () => seekDecision(step + 1),
  ",": () => seek(moment - 1),
  ".": () => seek(moment + 1),
  " ": togglePlay,
};

addEventListener("keydown", (event) => {
  const ownsKey = event.target.closest?.(event.key === " " ? "button, summary, select" : "select");
  if (!KEYS[event.key] || ownsKey || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-moment]");
  if (target) {
    seek(Number(target.dataset.moment), Number(target.dataset.step));
    remember();
  } else if (event.target.closest("a[href^='#']")?.hash === location.hash) followAddress();
});
$("play").addEventListener("click", togglePlay);
$("previous").addEventListener("click", KEYS.ArrowLeft);
$("next").addEventListener("click", KEYS.ArrowRight);
$("scrubber").addEventListener("input", () => seek(Number($("scrubber").value)));
$("scrubber").addEventListener("change", remember);
$("speed").addEventListener("change", () => videos.forEach((video) => (video.playbackRate = Number($("speed").value))));
for (const video of videos) video.addEventListener("click", togglePlay);
addEventListener("hashchange", followAddress);
$("route").setAttribute("points", data.points.join(" "));
followAddress();
