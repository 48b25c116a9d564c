// The lineage page. Each control is a link to the next picture, which this puts in place of the last.

import { Camera } from "./camera.js";
import { addLabels, frameOf } from "./labels.js";
import { Minimap } from "./minimap.js";

const PAUSE = 200; // Milliseconds without a move, after which the view is remembered.
const WHOLE = "#whole"; // Opens a picture in the whole window.
const main = document.querySelector("main");
const [stage, panel, maximise] = [".stage", ".side-panel", ".maximise"].map((each) => main.querySelector(each));
const camera = new Camera(stage, main.querySelector(".corner"));
const minimap = new Minimap(main.querySelector(".minimap"), stage, camera);
const named = (attribute, name) => main.querySelector(`[data-${attribute}="${name}"]`);
const boxes = () => [...stage.querySelectorAll("[data-box]")];
let loading = null, asking = null, timer = null, shown = location.search, chosen = null;

function overview() {
  const centre = stage.querySelector("[data-found]") ?? stage.querySelector("[data-light=traced]");
  camera.fit(centre ?? undefined);
  if (centre || !boxes().length) return;
  // Where not all fits, the layers on both sides of the root come first.
  const leftOf = (box) => frameOf(box).left, layers = [...new Set(boxes().map(leftOf))].sort((one, other) => one - other);
  const own = layers.indexOf(leftOf(boxes()[0]));
  camera.reveal(...boxes().filter((box) => Math.abs(layers.indexOf(leftOf(box)) - own) <= 1));
  camera.reveal(boxes()[0].querySelector("a"));
}

/** Makes a new picture ready. */
function prepare() {
  localise();
  addLabels(named("part", "picture"));
  minimap.draw();
  camera.attach();
}

/** Keeps the view in the browser's history, for Back and for a reload. */
function remember() {
  clearTimeout(timer);
  if (location.search === shown) history.replaceState({ view: camera.view, chosen, isMaximised: maximise.ariaPressed }, "");
}

function restore(state) {
  if (state) maximise.ariaPressed = state.isMaximised;
  choose(state?.chosen ?? null);
  if (state) camera.view = state.view;
  else overview();
}

/** Opens the side panel on the asset at that address, or closes it. */
async function choose(address) {
  asking?.abort();
  if (address !== chosen) panel.lastElementChild.replaceChildren();
  chosen = address;
  panel.hidden = !address;
  markChosen();
  if (!address) return;
  const { signal } = (asking = new AbortController());
  const asOf = named("control", "asOf").dataset.instant, query = new URLSearchParams(asOf ? { asOf } : {});
  const page = await fetchPage(`${address}/lineage/panel?${query}`, signal).catch(() => null);
  if (!signal.aborted) panel.lastElementChild.replaceChildren(page?.getElementById("panel") ?? "This asset could not be read. Choose it again.");
}

function markChosen() {
  for (const each of stage.querySelectorAll("[data-box], .tile")) {
    each.classList.toggle("chosen", Boolean(chosen) && each.querySelector("a")?.getAttribute("href") === chosen);
  }
}

function closePanel() {
  const link = stage.querySelector("[data-box].chosen a");
  choose(null);
  (camera.isFar || !link ? stage : link).focus({ preventScroll: true });
  remember();
}

async function fetchPage(address, signal) {
  const response = await fetch(address, { signal });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** Puts the time into the reader's zone. */
function localise() {
  const field = named("control", "asOf");
  if (!field.dataset.instant) return;
  const time = new Date(field.dataset.instant);
  field.value = new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  field.dataset.shown = field.value;
  const told = main.querySelector(".telling time");
  if (told) told.textContent = time.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

function addressOf(form) {
  const query = new URLSearchParams(new FormData(form)), { value, dataset } = form.elements.asOf;
  if (value) query.set("asOf", value === dataset.shown ? dataset.instant : new Date(value).toISOString());
  for (const [name, given] of [...query]) if (!given) query.delete(name);
  return `${form.action}?${query}`;
}

/** What is used keeps the focus, and moves only to make room for what it has brought. */
function swap(parts, used) {
  const control = used?.dataset.control, box = boxOf(used);
  const focused = !document.activeElement.closest(".tile") && document.activeElement.dataset.control;
  const known = new Set(boxes().map((each) => each.dataset.box));
  const anchors = [["control", box && control], ["box", box], ["box", boxes()[0]?.dataset.box]];
  const before = anchors.map((anchor) => named(...anchor)?.getBoundingClientRect());
  for (const part of parts) named("part", part.dataset.part).replaceWith(part);
  prepare();
  if (!used) return restore(history.state);
  markChosen();
  const kept = anchors.findIndex((anchor, index) => before[index] && named(...anchor));
  if (kept < 0 || used.matches("form, [data-afresh]") || camera.isFar) overview();
  else {
    const anchor = named(...anchors[kept]), after = anchor.getBoundingClientRect();
    camera.move(before[kept].x - after.x, before[kept].y - after.y);
    const isNews = (each) => (anchor.dataset.light === "traced" ? each.dataset.light : !known.has(each.dataset.box));
    camera.reveal(...boxes().filter(isNews));
    if (box) camera.reveal(anchor);
  }
  if (focused) (named("control", focused) || named("box", box)?.querySelector("a") || stage).focus({ preventScroll: true });
}

function boxOf(part) {
  const { box, label } = part?.closest("[data-box], .tile")?.dataset ?? {};
  return box ?? label;
}

async function load(address, used = null) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  stage.ariaBusy = "true";
  try {
    const parts = (await fetchPage(address, signal)).querySelectorAll("[data-part]");
    if (!parts.length) return location.assign(address); // Signed out, or an error with a page of its own.
    if (used) {
      remember();
      history.pushState(null, "", address);
    }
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
  const box = boxOf(target);
  for (const link of stage.querySelectorAll(".near")) link.classList.remove("near");
  if (box) for (const link of stage.querySelectorAll(`[data-link][data-ends~="${box}"]`)) link.classList.add("near");
}

main.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-control], .stage a[href]"), key = event.target.dataset.key;
  if (key) camera.obey(key);
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.dataset.control) return load(link.getAttribute("href"), link);
  choose(link.getAttribute("href"));
  camera.reveal(link);
  panel.focus({ preventScroll: true });
});
panel.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href*='/lineage']");
  if (link) link.hash = maximise.ariaPressed === "true" ? WHOLE : "";
});
panel.firstElementChild.addEventListener("click", closePanel);
maximise.addEventListener("click", () => {
  maximise.ariaPressed = String(maximise.ariaPressed !== "true");
  overview();
});
addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape" || target.matches("input") || main.querySelector(":popover-open")) return;
  if (chosen) closePanel();
  else if (maximise.ariaPressed === "true") maximise.click();
});
main.querySelector(".theatre").addEventListener("submit", (event) => {
  event.preventDefault();
  load(addressOf(event.target), event.target);
});
main.addEventListener("change", ({ target }) => target.matches(".settings select") && target.form.requestSubmit());
for (const kind of ["pointerover", "focusin"]) stage.addEventListener(kind, lightLinks);
stage.addEventListener("moved", () => {
  clearTimeout(timer);
  timer = setTimeout(remember, PAUSE);
});
addEventListener("click", remember, { capture: true }); // The click may leave the page within the pause.
addEventListener("popstate", () => location.search !== shown && load(location.href));

maximise.ariaPressed = String(location.hash === WHOLE || matchMedia("(width <= 40rem), (height <= 30rem)").matches);
prepare();
restore(history.state);
