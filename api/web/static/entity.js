// Follows the links and forms that are marked `data-in-place` without leaving the page.
// Each of them works without this too.

let isBusy = false;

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

function tell(beside, error) {
  document.getElementById("refusal")?.remove();
  const cause = error instanceof TypeError ? "The server cannot be reached. Try again." : error.message;
  const notice = Object.assign(document.createElement("p"), { id: "refusal", className: "notice bad", role: "alert", textContent: cause });
  if (error.status === 401) {
    const link = Object.assign(document.createElement("a"), { href: "/sign-in", target: "_blank", textContent: "Sign in in a new tab" });
    notice.replaceChildren("You are no longer signed in. ", link, ", then try again here.");
  }
  beside.after(notice);
}

// On a failure the page stays as it is, with all that was typed.
async function swap(source, address, options) {
  if (isBusy) return;
  isBusy = true;
  const returnTo = source.closest("form")?.dataset.opener ?? document.activeElement.id;
  try {
    const loaded = await load(address, options);
    document.querySelector("main").replaceWith(loaded.page.querySelector("main"));
    history.replaceState(null, "", loaded.address);
    dispatchEvent(new Event("swapped"));
    const next = document.querySelector("main [autofocus]") ?? document.getElementById(returnTo);
    next?.focus();
    next?.setSelectionRange?.(next.value.length, next.value.length);
  } catch (error) {
    tell(source.closest("form") ?? source, error);
  } finally {
    isBusy = false;
  }
}

function hasUnsavedText() {
  const text = document.querySelector(".editor textarea");
  return text && (text.value !== text.defaultValue || text.ariaInvalid);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!("closes" in link.dataset) && hasUnsavedText() && !confirm("Discard the description that you have typed?")) return;
  swap(link, link.href);
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (!("inPlace" in form.dataset)) return;
  event.preventDefault();
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  if (form.method === "post") swap(form, form.action, { method: "POST", body: fields });
  else swap(form, `${form.action.split("#")[0]}?${fields}`);
});

addEventListener("keydown", (event) => {
  const form = event.target.closest?.(".editor");
  if (!form || event.defaultPrevented) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  if (event.key === "Escape" && !hasUnsavedText()) form.querySelector("[data-closes]").click();
});

// The results of the policies that take a while.
async function loadFindings() {
  const link = document.querySelector("#findings [data-loads]");
  const loaded = link && (await load(link.href).catch(() => null)); // The link then says why.
  if (loaded && link.isConnected) document.getElementById("findings").replaceWith(loaded.page.getElementById("findings"));
}

loadFindings();
addEventListener("swapped", loadFindings);
