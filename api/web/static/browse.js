// Opens the branches of Browse's tree, and filters a list as one types. Both work without it.

const PAUSE = 150; // Milliseconds without a key, after which a list is filtered.
let timer, asking;

// Rejects after a redirect too, which leads to the sign-in page.
async function load(address, signal) {
  const answer = await fetch(address, { signal });
  if (!answer.ok || answer.redirected) throw new Error(answer.statusText);
  const holder = document.createElement("template");
  holder.innerHTML = await answer.text();
  return holder.content;
}

async function toggle(button) {
  const item = button.closest("li");
  let inner = item.querySelector("ul");
  if (!inner) {
    inner = document.createElement("ul");
    inner.append(await load(button.dataset.source));
    item.append(inner);
  } else inner.hidden = !inner.hidden;
  button.ariaExpanded = String(!inner.hidden);
}

// The chosen branch may have been shown ahead of its turn, and is then not added again.
async function showMore(link) {
  const item = link.closest("li");
  const shown = new Map([...item.parentElement.children].map((each) => [each.querySelector("a").href, each]));
  const added = [...(await load(link.dataset.source)).children].map((each) => {
    const address = new URL(each.querySelector("a").getAttribute("href"), location).href;
    return (!each.matches(".more") && shown.get(address)) || each;
  });
  item.replaceWith(...added);
  added[0]?.querySelector("a").focus();
}

async function filter(form) {
  const address = new URL(form.action);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const { signal } = (asking = new AbortController());
  const list = form.closest(".listing");
  const fresh = await load(address, signal).then((page) => page.getElementById(list.id), () => null);
  if (signal.aborted) return;
  if (!fresh?.querySelector("form")) return location.assign(address);
  for (const part of ["[data-rows]", "[name=kind]", "output"]) {
    list.querySelector(part).replaceChildren(...fresh.querySelector(part).childNodes);
  }
  form.elements.kind.value = address.searchParams.get("kind") ?? "";
  form.elements.kind.hidden &&= fresh.querySelector("[name=kind]").hidden;
  history.replaceState(history.state, "", address.pathname + address.search);
  dispatchEvent(new Event("refreshed"));
}

addEventListener("click", async (event) => {
  const control = event.target.closest?.(".tree [data-source]");
  if (!control) return;
  event.preventDefault();
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  const fallback = control.closest("div").querySelector("a").href;
  await (control.matches("button") ? toggle : showMore)(control).catch(() => location.assign(fallback));
  control.ariaBusy = null;
});
addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-filters]")) return;
  clearTimeout(timer);
  asking?.abort();
  timer = setTimeout(filter, target.matches("select") ? 0 : PAUSE, target.form);
});

const chosen = document.querySelector(".tree [aria-current]");
const panel = chosen?.closest(".filter-panel");
if (panel) panel.scrollTop = chosen.getBoundingClientRect().top - panel.getBoundingClientRect().top - panel.clientHeight / 2;
