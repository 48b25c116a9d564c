// The form of a query: line numbers, the place of a fault, and Ctrl+Enter.

const LONGEST_ADDRESS = 6000; // Proxies refuse one of 8,192.

const form = document.getElementById("ask");
const editor = form.elements.query;
const gutter = form.querySelector(".gutter");
const running = document.getElementById("running");

function number() {
  const count = editor.value.split("\n").length;
  while (gutter.children.length > count) gutter.lastChild.remove();
  for (let line = gutter.children.length + 1; line <= count; line++) {
    gutter.append(Object.assign(document.createElement("div"), { textContent: line }));
  }
  gutter.scrollTop = editor.scrollTop;
}

function showFault(line, column) {
  const lines = editor.value.split("\n");
  // The server counts characters, and a script UTF-16 units.
  const before = [...lines.slice(0, line - 1), [...lines[line - 1]].slice(0, column - 1).join("")];
  const offset = before.join("\n").length;
  const mark = gutter.children[line - 1];
  mark.className = "faulty";
  editor.setSelectionRange(offset, offset);
  editor.focus();
  editor.scrollTop = mark.offsetHeight * line - editor.clientHeight / 2;
}

editor.addEventListener("input", () => {
  gutter.querySelector(".faulty")?.removeAttribute("class");
  number();
});
editor.addEventListener("scroll", () => (gutter.scrollTop = editor.scrollTop));

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
});

form.addEventListener("submit", () => {
  const isLong = new URLSearchParams({ query: editor.value.replaceAll("\n", "\r\n") }).toString().length > LONGEST_ADDRESS;
  form.method = isLong ? "post" : "get";
  form.querySelector("fieldset").disabled = !isLong; // The CSRF token stays out of addresses.
  running.textContent = "Running…";
  sessionStorage.setItem("caret", document.activeElement === editor ? editor.selectionStart : "");
});

addEventListener("pageshow", () => {
  running.textContent = matchMedia("(hover)").matches ? "Ctrl+Enter runs. Ctrl+Space completes." : "";
  number();
});

gutter.hidden = false;
number();
const caret = sessionStorage.getItem("caret");
sessionStorage.removeItem("caret");
if (editor.dataset.line) {
  showFault(Number(editor.dataset.line), Number(editor.dataset.column));
} else if (caret) {
  editor.setSelectionRange(caret, caret);
  editor.focus();
}
