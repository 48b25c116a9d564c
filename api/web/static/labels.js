// What stands in for the boxes of a lineage picture when it is zoomed out: labels that keep their type size.

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A link that does what one in the SVG does. The keyboard uses the original. */
function copyOf(original, className, ...children) {
  const made = element("a", className, ...children);
  Object.assign(made, { tabIndex: -1, title: original.querySelector("title").textContent });
  for (const name of ["href", "data-control", "data-light"]) {
    if (original.hasAttribute(name)) made.setAttribute(name, original.getAttribute(name));
  }
  made.classList.toggle("found", original.matches("[data-found]"));
  return made;
}

const textOf = (part) => part.querySelector("text").textContent;
const breakable = (name) => name.split(/(?<=[._])(?=[^._])/).flatMap((piece) => [piece, document.createElement("wbr")]);

function labelOf(box) {
  const { name, prefix = "", stem = "", light } = box.dataset, all = (selector) => [...box.querySelectorAll(selector)];
  const head = box.querySelector(":scope > :is(a, g)"), isGroup = !head.matches("a");
  const rest = element("span", "", ...breakable(name.slice(prefix.length + stem.length)));
  const title = element("span", "title", element("span", "words", rest));
  if (stem) rest.before(element("span", "stem", ...breakable(stem)));
  if (prefix) title.prepend(element("span", "prefix", prefix));
  const icons = [...head.querySelectorAll("svg")].map((icon) => icon.cloneNode(true));
  const opener = isGroup && (box.querySelector("[data-control$=next]") ?? box.querySelector("[data-control]"));
  const onPath = all("[data-column][data-light]"), others = all("[data-column]:not([data-light])");
  const controls = all("[data-control]:not([data-column])");
  const notes = onPath.length ? all("[data-badge=bad]") : [...all("[data-badge]"), head.querySelectorAll("text")[1]];
  const counts = onPath.length ? [] : controls.filter((each) => /^c\w+$/.test(each.dataset.control));
  const label = element(
    "div",
    "tile",
    element(
      "div",
      "lines",
      copyOf(opener || head, "head", ...icons, title),
      ...notes.map((note) => element("span", `note ${note.dataset.badge ?? ""}`, note.textContent)),
      ...counts.map((count) => copyOf(count, "note", textOf(count))),
      ...[...onPath, ...others].map((field) => copyOf(field, "field", textOf(field))),
    ),
    ...controls.filter((each) => textOf(each).startsWith("+")).map((each) => copyOf(each, "more", textOf(each))),
  );
  label.dataset.label = box.dataset.box;
  if (light) label.dataset.light = light;
  label.classList.toggle("group", isGroup);
  label.classList.toggle("bad", all("[data-badge=bad]").length > 0);
  label.classList.toggle("found", all(":scope > rect[data-found]").length > 0);
  return label;
}

/** Where a box is, as fractions of the picture's width and height. */
export function frameOf(box) {
  const whole = box.ownerSVGElement.viewBox.baseVal, { e: x, f: y } = box.transform.baseVal.getItem(0).matrix;
  const { width, height } = box.firstElementChild;
  return {
    left: (x - whole.x) / whole.width,
    top: (y - whole.y) / whole.height,
    width: width.baseVal.value / whole.width,
    height: height.baseVal.value / whole.height,
  };
}

export function addLabels(picture) {
  const labels = [...picture.querySelectorAll("[data-box]")].map((box) => {
    const label = labelOf(box);
    for (const [side, fraction] of Object.entries(frameOf(box))) label.style[side] = `${100 * fraction}%`;
    return label;
  });
  picture.append(Object.assign(element("div", "tiles", ...labels), { ariaHidden: "true" }));
}
