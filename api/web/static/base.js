// What every page has: times in the reader's zone, suggestions for a name, copying, and selecting all.

const PAUSE = 90; // Milliseconds without a key, after which suggestions are fetched.

function localise() {
  for (const time of document.querySelectorAll("time:not([title])")) {
    time.title = time.textContent;
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

addEventListener("refreshed", localise); // A part of the page has been replaced.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A suggestion's icon, its name with the matched pieces marked, and its path.
function described({ name, pieces = [[name, false]], path, icon }) {
  const texts = pieces.map(([text, isMarked]) => (isMarked ? element("mark", {}, text) : text));
  if (path) texts.push(element("span", { className: "path" }, path));
  const label = element("span", { className: "name" }, ...texts);
  if (!icon) return [label];
  const picture = document.querySelector("svg.icon").cloneNode(true);
  picture.firstChild.setAttribute("d", icon);
  return [picture, label];
}

// `data-suggest` is "open", which goes to the chosen entity, or the types whose names fill the field.
// A choice sends the form, unless `data-picks` is "one", which only fills the field, or "many", which
// adds a ticked box before it. With `data-creates`, the list offers to create what is missing.
class Suggestions {
  static count = 0;
  found = [];
  active = -1;

  constructor(input) {
    this.input = input;
    this.list = element("ul", { id: `suggestions-${Suggestions.count++}`, className: "suggestions", role: "listbox" });
    Object.assign(this.list, { ariaLabel: "Suggestions", tabIndex: -1 });
    input.after(this.list);
    Object.assign(input, { role: "combobox", ariaAutoComplete: "list" });
    input.setAttribute("aria-controls", this.list.id);
    for (const type of this.opens ? ["input"] : ["input", "focus", "click"]) input.addEventListener(type, () => this.ask());
    input.addEventListener("created", ({ detail }) => this.choose(detail));
    input.addEventListener("keydown", (event) => this.press(event));
    input.addEventListener("blur", () => this.close());
    this.list.addEventListener("pointerdown", (event) => event.preventDefault());
    this.close();
  }

  get opens() {
    return this.input.dataset.suggest === "open";
  }

  cancel() {
    clearTimeout(this.timer);
    this.asking?.abort();
  }

  close() {
    this.cancel();
    this.show([]);
  }

  ask() {
    this.cancel();
    this.highlight(-1);
    const q = this.input.value.trim();
    if (!q && this.opens) return this.close();
    const { dataset } = this.input;
    const query = new URLSearchParams({ q, types: this.opens ? "" : dataset.suggest, creates: "creates" in dataset });
    const { signal } = (this.asking = new AbortController());
    this.timer = setTimeout(async () => {
      const found = await fetch(`/suggest?${query}`, { signal }).then((answer) => answer.json()).catch(() => []);
      if (!signal.aborted) this.show(Array.isArray(found) ? found : []);
    }, PAUSE);
  }

  show(found) {
    this.found = found;
    const options = found.map((each, n) => element(
      "li",
      { id: `${this.list.id}-${n}`, role: "option", onclick: () => this.choose(each) },
      ...described(each),
      element("span", { className: "kind" }, each.kind),
    ));
    this.list.replaceChildren(...options);
    this.list.hidden = !found.length;
    this.input.ariaExpanded = String(found.length > 0);
    this.highlight(-1);
    if (found.length) this.place();
  }

  // It floats, so that a table which scrolls does not clip it.
  place = () => {
    if (this.list.hidden) return;
    const field = this.input.getBoundingClientRect();
    const room = document.documentElement.clientWidth - 8;
    const width = Math.min(Math.max(field.width, 340), room - 8);
    const left = Math.max(8, Math.min(field.left, room - width));
    const [above, below] = [field.top - 12, innerHeight - field.bottom - 12];
    const rises = below < 160 && above > below;
    Object.assign(this.list.style, {
      top: rises ? "auto" : `${field.bottom}px`,
      bottom: rises ? `${innerHeight - field.top}px` : "auto",
      left: `${left}px`,
      width: `${width}px`,
      maxHeight: `${Math.min(rises ? above : below, 360)}px`,
    });
    for (const type of ["scroll", "resize"]) addEventListener(type, this.place, { capture: true, once: true });
  };

  highlight(active) {
    this.active = active;
    [...this.list.children].forEach((option, n) => (option.ariaSelected = String(n === active)));
    if (active < 0) this.input.removeAttribute("aria-activedescendant");
    else this.input.setAttribute("aria-activedescendant", this.list.children[active].id);
    this.list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  press(event) {
    const count = this.found.length;
    const step = { ArrowDown: 1, ArrowUp: count }[event.key];
    if (!count && event.key === "ArrowDown") this.ask();
    if (!count || event.isComposing) return;
    if (step) this.highlight(((this.active + 1 + step) % (count + 1)) - 1);
    else if (event.key === "Enter" && this.active >= 0) this.choose(this.found[this.active]);
    else if (event.key === "Escape") this.close();
    else return;
    event.preventDefault();
  }

  choose(found) {
    this.close();
    if (this.opens) return location.assign(found.address);
    const { input } = this;
    if (found.creates) return input.dispatchEvent(new CustomEvent("create", { bubbles: true, detail: found.creates }));
    input.value = found.value;
    if (!input.dataset.picks) return input.form.requestSubmit();
    input.dispatchEvent(new Event("change", { bubbles: true }));
    if (input.dataset.picks !== "many") return;
    const box = element("input", { type: "checkbox", name: input.name, value: found.value, checked: true });
    const name = found.pieces?.map(([text]) => text).join("") ?? found.name ?? found.value;
    input.previousElementSibling.append(element("label", { className: "chip" }, box, ` ${name}`));
    input.value = "";
  }
}

// The clipboard's API exists only on HTTPS and localhost. Elsewhere a selection is copied.
async function copy(button) {
  const text = button.dataset.copy ?? document.getElementById(button.dataset.copyOf).textContent;
  let isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  if (!isCopied) {
    const field = element("textarea", { className: "unseen", value: text });
    button.after(field);
    field.select();
    isCopied = document.execCommand("copy");
    field.remove();
    button.focus();
  }
  const label = button.lastElementChild;
  button.dataset.label ??= label.textContent;
  label.textContent = isCopied ? "Copied" : "Not copied";
  setTimeout(() => (label.textContent = button.dataset.label), 1500);
}

function enhance() {
  localise();
  for (const input of document.querySelectorAll("input[data-suggest]:not([role])")) new Suggestions(input);
}

enhance();
addEventListener("swapped", enhance); // Sent by a script that has replaced a part of the page.
addEventListener("click", ({ target }) => {
  const button = target.closest?.("button.copy");
  if (button) copy(button);
});
addEventListener("change", ({ target }) => {
  if (!("selectsAll" in target.dataset)) return;
  for (const box of document.querySelectorAll("input[form=selection]")) box.checked = target.checked;
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("[data-suggest=open]");
  const isTyping = event.target.closest?.("input, textarea, select");
  if (event.key !== "/" || isTyping || !search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
  search.select();
});
