// Filters and sorts the episode table. The address holds the state, so every view has a link.
"use strict";

const FIRST_ROWS = 100;
const form = document.getElementById("filters");
const table = document.getElementById("table");
const more = document.getElementById("more");
const headers = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const collator = new Intl.Collator("en", { numeric: true });
let sort = ""; // A column's key, after a minus sign if it descends.

function matches(row, { q, run, outcome, tag }) {
  const text = row.textContent.toLowerCase();
  return (
    q.toLowerCase().split(/\s+/).every((word) => text.includes(word)) &&
    (!run || row.dataset.run === run) &&
    (!outcome || row.dataset.outcome === outcome) &&
    (!tag || row.dataset.tags.split(" ").includes(tag))
  );
}

function sorted() {
  const sign = sort.startsWith("-") ? -1 : 1;
  const column = headers.findIndex((header) => header.dataset.key === sort.replace("-", ""));
  headers.forEach((header, index) => {
    header.setAttribute("aria-sort", index !== column ? "none" : sign > 0 ? "ascending" : "descending");
  });
  if (column < 0) return rows;
  const compare = (a, b) => {
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x === undefined) return sign * collator.compare(a.textContent, b.textContent);
    return x === "" || y === "" ? (x === "") - (y === "") : sign * (x - y); // Unknown values come last either way.
  };
  return [...rows].sort((a, b) => compare(a.cells[column], b.cells[column]));
}

function update(limit = FIRST_ROWS) {
  const filters = Object.fromEntries(new FormData(form));
  const kept = sorted().filter((row) => matches(row, filters));
  const shown = kept.slice(0, limit);
  for (const row of shown) row.hidden = false;
  table.tBodies[0].replaceChildren(...shown);
  document.getElementById("count").value = `${kept.length} of ${rows.length} episodes`;
  more.hidden = shown.length === kept.length;
  more.textContent = `Show all ${kept.length}`;
}

function changed() {
  const state = [...new FormData(form), ["sort", sort]].filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(state).toString() || "episodes"}`);
  update();
}

function followAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const name of ["q", "run", "outcome", "tag"]) {
    const field = form.elements[name];
    field.value = state.get(name) ?? "";
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  sort = state.get("sort") ?? "";
  update();
  if (location.hash.includes("=")) document.getElementById("episodes").scrollIntoView();
}

for (const header of headers) {
  header.addEventListener("click", () => {
    sort = sort === header.dataset.key ? `-${sort}` : header.dataset.key;
    changed();
  });
}
form.addEventListener("input", changed);
form.addEventListener("reset", () => setTimeout(changed));
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => update(Infinity));
addEventListener("hashchange", followAddress);
document.addEventListener("click", (event) => {
  if (event.target.closest("a[href^='#']")?.hash === location.hash) followAddress();
});
followAddress();
