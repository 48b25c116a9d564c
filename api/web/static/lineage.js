// The lineage page. Each control is a link to the next picture, which this puts in place of the last.

import { Camera } from "./camera.js";

const READABLE = 0.75;
const main = document.querySelector("main"), stage = main.querySelector(".stage");
const camera = new Camera(stage);
const named = (attribute, name) => main.querySelector(`[data-${attribute}="${name}"]`);
const boxes = () => [...stage.querySelectorAll("[data-box]")];
let loading = null, shown = location.search;

function overview() {
  const centre = stage.querySelector("[data-found]") ?? stage.querySelector("[data-light=traced]");
  camera.fit(READABLE, centre ?? stage.querySelector("[data-box] a"));
  if (!centre) camera.reveal(...boxes().slice(0, 1));
}

/** Puts the time into the reader's zone. */
function localise() {
  const field = named("control", "asOf");
  if (!field.dataset.instant) return;
  const time = new Date(field.dataset.instant);
  field.value = new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  field.dataset.shown = field.value;
  main.querySelector(".telling time").textContent = time.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

function addressOf(form) {
  const query = new URLSearchParams(new FormData(form)), { value, dataset } = form.elements.asOf;
  if (value) query.set("asOf", value === dataset.shown ? dataset.instant : new Date(value).toISOString());
  for (const [name, given] of [...query]) if (!given) query.delete(name);
  return `${form.action}?${query}`;
}

/** What is used keeps the focus, and moves only to make room for what it has brought. */
function swap(parts, used) {
  const control = used?.dataset.control, box = used?.closest("[data-box]")?.dataset.box;
  const focused = document.activeElement.dataset.control, known = new Set(boxes().map((each) => each.dataset.box));
  const anchors = [["control", box && control], ["box", box], ["box", boxes()[0]?.dataset.box]];
  const before = anchors.map((anchor) => named(...anchor)?.getBoundingClientRect());
  for (const part of parts) named("part", part.dataset.part).replaceWith(part);
  localise();
  camera.move(0, 0);
  const kept = anchors.findIndex((anchor, index) => before[index] && named(...anchor));
  if (kept < 0 || used?.closest("form")) overview();
  else {
    const anchor = named(...anchors[kept]), after = anchor.getBoundingClientRect();
    camera.move(before[kept].x - after.x, before[kept].y - after.y);
    const isNews = (each) => (anchor.dataset.light === "traced" ? each.dataset.light : !known.has(each.dataset.box));
    camera.reveal(...boxes().filter(isNews));
    if (box) camera.reveal(anchor);
  }
  if (focused) (named("control", focused) || named("box", box)?.querySelector("a") || stage).focus({ preventScroll: true });
}

async function load(address, used = null) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  stage.ariaBusy = "true";
  try {
    const response = await fetch(address, { signal });
    const parts = new DOMParser().parseFromString(await response.text(), "text/html").querySelectorAll("[data-part]");
    if (!parts.length) return location.assign(address); // Signed out, or an error with a page of its own.
    if (used) history.pushState(null, "", address);
    shown = location.search;
    swap(parts, used);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof TypeError)) throw error;
    named("part", "status").textContent = "The server did not answer. Try again.";
  } finally {
    if (!signal.aborted) stage.ariaBusy = "false";
  }
}

function lightLinks({ target }) {
  const box = target.closest("[data-box]")?.dataset.box;
  for (const link of stage.querySelectorAll(".near")) link.classList.remove("near");
  if (box) for (const link of stage.querySelectorAll(`[data-link=edge][data-ends~="${box}"]`)) link.classList.add("near");
}

main.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-control]"), key = event.target.dataset.key;
  if (key) camera.obey(key);
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  load(link.getAttribute("href"), link);
});
main.addEventListener("submit", (event) => {
  event.preventDefault();
  load(addressOf(event.target), event.target);
});
main.addEventListener("change", ({ target }) => target.matches("select") && target.form.requestSubmit());
for (const kind of ["pointerover", "focusin"]) stage.addEventListener(kind, lightLinks);
addEventListener("popstate", () => location.search !== shown && load(location.href));

for (const each of main.querySelectorAll(".zoom, .keys")) each.hidden = false;
localise();
overview();
