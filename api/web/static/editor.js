// Highlighting and completion for a textarea. It stays a textarea: the colours lie behind its text.

const { completions, tokens } = await import(document.querySelector("link[href*='/sparql.js']").href);

const MOST_OPTIONS = 50;
const MOST_COLOURED = 20_000; // Characters. Colouring more would make typing lag.

const editor = document.getElementById("query");
const colours = document.querySelector(".colours");
const list = document.getElementById("completions");
const status = document.getElementById("completing");

let vocabulary = { prefixes: {}, terms: [] };
let offer = { found: [] };
let active = -1;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function colour() {
  const { value } = editor;
  const parts = [];
  let place = 0;
  for (const { kind, text, start, end } of value.length > MOST_COLOURED ? [] : tokens(value)) {
    parts.push(value.slice(place, start), element("span", `sparql-${kind}`, text));
    place = end;
  }
  colours.replaceChildren(...parts, value.slice(place));
  follow();
}

function follow() {
  colours.style.translate = `${-editor.scrollLeft}px ${-editor.scrollTop}px`;
  if (!list.hidden) place();
}

// Puts the list under the start of the word, which is measured in the coloured copy.
function place() {
  const texts = document.createTreeWalker(colours, NodeFilter.SHOW_TEXT);
  const range = new Range();
  let offset = offer.start;
  while (texts.nextNode() && offset > texts.currentNode.length) offset -= texts.currentNode.length;
  range.setStart(texts.currentNode, Math.min(offset, texts.currentNode.length));
  const column = [...range.getClientRects()].at(-1)?.left ?? colours.getBoundingClientRect().left;
  const { top, bottom } = editor.getBoundingClientRect();
  const { lineHeight, paddingTop } = getComputedStyle(editor);
  const lines = editor.value.slice(0, offer.start).split("\n").length;
  const under = top + parseFloat(paddingTop) + lines * parseFloat(lineHeight) - editor.scrollTop;
  const frame = list.offsetParent.getBoundingClientRect();
  list.style.left = `${Math.max(0, Math.min(column - frame.left - 12, frame.width - list.offsetWidth))}px`;
  list.style.top = `${Math.max(top, Math.min(under, bottom)) - frame.top}px`;
}

// Unless the list was asked for, it stays away from a word that is already whole.
function complete(isAskedFor) {
  offer = completions(editor.value, editor.selectionEnd, vocabulary);
  const { typed, found } = offer;
  const isWhole = !typed || tokens(typed)[0]?.kind === "keyword" || found.some(({ text }) => text === typed);
  show(isAskedFor || !isWhole ? found.slice(0, MOST_OPTIONS) : []);
  if (list.hidden) return;
  // Enter must not replace a new variable, or a term that the catalog does not list.
  const mayBeMeant = found[0].kind === "variable" || (typed.includes(":") && found[0].fit > 0);
  if (isAskedFor || !mayBeMeant) highlight(0);
}

function show(found) {
  offer.found = found;
  list.replaceChildren(...found.map((each, n) => Object.assign(
    element("li", "", element("span", "mono", each.text), element("span", "kind", each.kind), element("span", "about", each.about ?? "")),
    { id: `completion-${n}`, role: "option", onclick: () => accept(each) },
  )));
  list.hidden = !found.length;
  status.textContent = found.length ? `${found.length} to choose from` : "";
  highlight(-1);
  if (found.length) place();
}

function highlight(n) {
  active = n;
  [...list.children].forEach((option, place) => (option.ariaSelected = String(place === n)));
  if (n < 0) return editor.removeAttribute("aria-activedescendant");
  editor.setAttribute("aria-activedescendant", list.children[n].id);
  list.children[n].scrollIntoView({ block: "nearest" });
}

function accept({ text, kind }) {
  editor.setSelectionRange(offer.start, offer.end);
  document.execCommand("insertText", false, text); // Unlike setRangeText, it can be undone.
  if (kind !== "prefix") show([]);
}

function press(event) {
  const { key, ctrlKey, metaKey, shiftKey } = event;
  const count = offer.found.length;
  if (event.isComposing) return;
  if (key === " " && ctrlKey) complete(true);
  else if (!count || ctrlKey || metaKey || shiftKey) return;
  else if (key === "ArrowDown") highlight((active + 1) % count);
  else if (key === "ArrowUp") highlight((Math.max(active, 0) + count - 1) % count);
  else if (key === "Tab" || (key === "Enter" && active >= 0)) accept(offer.found[Math.max(active, 0)]);
  else if (key === "Escape") show([]);
  else return;
  event.preventDefault();
}

editor.addEventListener("keydown", press);
editor.addEventListener("keyup", ({ key }) => /^(ArrowLeft|ArrowRight|Home|End|Page)/.test(key) && show([]));
editor.addEventListener("scroll", follow);
editor.addEventListener("input", ({ inputType, data }) => {
  colour();
  const isTyped = /^insert(Composition)?Text$/.test(inputType) && !/\s/.test(data ?? " ");
  if (isTyped || (inputType === "deleteContentBackward" && !list.hidden)) complete(false);
  else show([]);
});
for (const type of ["blur", "pointerdown"]) editor.addEventListener(type, () => show([]));
list.addEventListener("pointerdown", (event) => event.preventDefault());
addEventListener("pageshow", colour); // The browser may have restored the text.

editor.ariaAutoComplete = "list";
editor.setAttribute("aria-controls", list.id);
colour();
colours.hidden = false;

// Without the terms, keywords and variables are still completed.
vocabulary = await fetch("/query/terms").then((answer) => (answer.ok ? answer.json() : vocabulary)).catch(() => vocabulary);
