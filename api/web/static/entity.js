// Follows the links and forms that are marked `data-in-place` without leaving the page.
// Each of them works without this too. The preview, and creating from a picker, need it.

const DISCARD = "Discard what you have typed?";

let queue = Promise.resolve();
let pending = 0;
let mayLeave = false;

async function load(address, options) {
  const answer = await fetch(address, options);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (answer.ok) return { page, address: answer.url };
  const { status } = answer;
  if (status === 403 && options?.body && (await renew(options.body))) return load(address, options);
  throw Object.assign(new Error(page.querySelector(".notice")?.textContent ?? `The server answered ${status}.`), { status });
}

// A form's token follows from the session, so it goes stale when another tab signs in anew.
async function renew(fields) {
  const token = (await load(location.href)).page.querySelector("[name=csrf]")?.value;
  if (!token || token === fields.get("csrf") || fields.isRenewed) return false;
  for (const input of document.querySelectorAll("[name=csrf]")) input.value = token;
  fields.set("csrf", token);
  return (fields.isRenewed = true);
}

function placeForNotices() {
  return document.querySelector(".editor") ?? document.querySelector("main .tabs");
}

function tell(beside, error) {
  document.getElementById("refusal")?.remove();
  const cause = error instanceof TypeError ? "The server cannot be reached. Try again." : error.message;
  const notice = Object.assign(document.createElement("p"), { id: "refusal", className: "notice bad", role: "alert", textContent: cause });
  if (error.status === 401) {
    const link = Object.assign(document.createElement("a"), { href: "/sign-in", target: "_blank", textContent: "Sign in in a new tab" });
    notice.replaceChildren("You are no longer signed in. ", link, ", then try again here.");
  }
  (beside.isConnected ? beside : placeForNotices()).after(notice);
}

// Requests go one after another, so nothing that is entered during a save is dropped.
function enqueue(source, address, options) {
  const opener = source.closest("form")?.dataset.opener;
  const field = () => opener && document.querySelector(`[data-opener="${opener}"] [data-suggest]`);
  const focused = document.activeElement;
  const request = { source, address, options, field, focused, hasWaited: pending++ > 0, returnTo: opener ?? focused.id };
  if (options && field() && !options.body.get("remove")) [request.name, field().value] = [field().value, ""];
  queue = queue.then(() => swap(request));
}

// On a failure the page stays as it is, with all that was typed.
async function swap(request) {
  const { source, field, name } = request;
  const unread = document.querySelector(request.hasWaited ? "#refusal" : "#refusal[data-stays]");
  if (unread) Object.assign(unread, { id: "" }).dataset.outcome = "";
  let typedSince;
  try {
    const loaded = await load(request.address, request.options);
    typedSince = field()?.value;
    if (source.closest("dialog")) fill(source.closest("dialog"), loaded.page);
    else show(loaded, request);
  } catch (error) {
    typedSince = field()?.value;
    tell(source.closest("form") ?? source, error);
    if (name && field()) field().value = name;
  } finally {
    pending--;
    for (const each of [source, ...source.querySelectorAll(":disabled")]) each.inert = each.disabled = false;
    if (document.activeElement === document.body) request.focused.focus();
  }
  if (!(typedSince || pending)) return;
  if (field()) field().value = typedSince ?? "";
  // The refused name is no longer in the field, so its notice stays until the editor is closed.
  const refusal = name ? document.getElementById("refusal") : null;
  refusal?.prepend(`“${name}” was not saved. `);
  refusal?.setAttribute("data-stays", "");
  if (typedSince) field()?.dispatchEvent(new Event("input"));
}

function show({ page, address }, { options, hasWaited, returnTo }) {
  const unread = hasWaited || options ? document.querySelectorAll(hasWaited ? "[data-outcome]" : "[data-stays]") : [];
  document.title = page.title;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  placeForNotices()?.after(...unread);
  history.replaceState(null, "", address);
  // A picker opens its list when it gets the focus, but after a save the result matters more.
  if (!options) dispatchEvent(new Event("swapped"));
  const next = document.querySelector("main [autofocus]") ?? document.getElementById(returnTo);
  if (!next && options) (document.getElementById("column") ?? document.body).scrollIntoView();
  next?.focus();
  next?.setSelectionRange?.(next.value.length, next.value.length);
  if (options) dispatchEvent(new Event("swapped"));
}

// A picker creates what is missing in a dialog, so that its own form keeps what was typed.
addEventListener("create", async ({ target: picker, detail: address }) => {
  const dialog = Object.assign(document.createElement("dialog"), { picker });
  dialog.addEventListener("cancel", (event) => mayDiscard(dialog) || event.preventDefault());
  dialog.addEventListener("close", () => dialog.remove());
  try {
    const { page } = await load(address);
    document.body.append(Object.assign(dialog, { ariaLabel: page.querySelector("h1").textContent }));
    dialog.showModal();
    fill(dialog, page);
  } catch (error) {
    tell(picker, error);
  }
});

function fill(dialog, page) {
  const made = page.querySelector(".facts[data-name]")?.dataset;
  if (made) {
    dialog.close();
    dialog.remove();
    const value = dialog.picker.dataset.suggest.includes(" ") ? `${made.type}:${made.name}` : made.name;
    dialog.picker.dispatchEvent(new CustomEvent("created", { detail: { value } }));
    return;
  }
  dialog.replaceChildren(...page.querySelector("main").children);
  dispatchEvent(new Event("swapped"));
  dialog.querySelector("[autofocus]")?.focus();
}

// `except` is a form that is being sent.
function hasUnsavedText(within = document, except = null) {
  const isEdited = (text) => text && (text.value !== text.defaultValue || text.ariaInvalid);
  const forms = [...within.querySelectorAll("form")].filter((form) => form !== except);
  return forms.some((form) => "unsaved" in form.dataset || (form.matches(".editor") && isEdited(form.querySelector("textarea"))));
}

function mayDiscard(within, except) {
  return !hasUnsavedText(within, except) || confirm(DISCARD);
}

// The browser need not ask again about a departure that has been agreed to.
function agreeToLeave() {
  mayLeave = true;
  setTimeout(() => (mayLeave = false), 500);
}

for (const type of ["input", "change"]) {
  addEventListener(type, ({ target }) => target.closest(".entry[data-in-place]")?.setAttribute("data-unsaved", ""));
}

addEventListener("beforeunload", (event) => {
  if (!mayLeave && (pending > 1 || hasUnsavedText())) event.preventDefault();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || link.target || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.getAttribute("href").startsWith("#")) return;
  const { dataset } = link;
  const dialog = "cancels" in dataset && link.closest("dialog");
  if (!("closes" in dataset || "cancels" in dataset || mayDiscard())) return event.preventDefault();
  if (!(dialog || "inPlace" in dataset || pending)) return agreeToLeave();
  event.preventDefault();
  if (dialog) dialog.close();
  else if ("inPlace" in dataset) enqueue(link, link.href);
  else queue.then(() => document.getElementById("refusal") || (agreeToLeave(), location.assign(link.href)));
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (!mayDiscard(form.closest("dialog") ?? document, form)) return event.preventDefault();
  if (!("inPlace" in form.dataset)) return agreeToLeave();
  event.preventDefault();
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  if (form.method !== "post") return enqueue(form, `${form.action.split("#")[0]}?${fields}`);
  // Only a list of names takes more while it is saved. A second press of a key or button sends nothing.
  const isList = form.matches(".editor:has([data-suggest])");
  if (form.inert || (isList && pending && !(fields.get("value") || fields.get("remove")))) return;
  if (fields.get("remove")) event.submitter.disabled = true;
  enqueue(form, form.action, { method: "POST", body: fields });
  form.inert = !isList;
});

addEventListener("keydown", (event) => {
  const form = event.target.closest?.(".editor, .entry[data-in-place]");
  if (!form || event.defaultPrevented) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  if (event.key === "Escape" && !hasUnsavedText()) form.querySelector("[data-closes]")?.click();
});

// The preview follows the text for as long as it is open.
async function preview(button) {
  const holder = button.closest(".control, .editor");
  const text = holder.querySelector("textarea");
  const body = new URLSearchParams({ csrf: text.form.csrf.value, text: text.value });
  const isWanted = () => button.ariaExpanded === "true";
  const loaded = isWanted() && (await load("/preview", { method: "POST", body }).catch((error) => tell(text, error)));
  if (text.value !== body.get("text")) return;
  holder.querySelector(".preview")?.remove();
  if (loaded && isWanted()) text.after(loaded.page.querySelector(".preview"));
}

addEventListener("click", ({ target }) => {
  if (!target.matches("[data-previews]")) return;
  target.ariaExpanded = String(target.ariaExpanded !== "true");
  preview(target);
});

addEventListener("input", ({ target }) => {
  const button = target.closest(".control, .editor")?.querySelector("[data-previews][aria-expanded=true]");
  if (!button) return;
  clearTimeout(button.timer);
  button.timer = setTimeout(() => preview(button), 300);
});

// The results of the policies that take a while.
async function loadFindings() {
  const link = document.querySelector("#findings [data-loads]");
  const loaded = link && (await load(link.href).catch(() => null)); // The link then says why.
  if (loaded && link.isConnected) document.getElementById("findings").replaceWith(loaded.page.getElementById("findings"));
}

loadFindings();
addEventListener("swapped", loadFindings);
