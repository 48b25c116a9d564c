// The admins' pages: a secret that is shown once, a file that fills a field, and running crawls.

// A reload or the Back button then asks for the list, and does not send the form again.
const outcome = document.querySelector("[data-outcome-of]");
if (outcome) history.replaceState(null, "", outcome.dataset.outcomeOf);

// A browser may keep a page in memory for its Back button, whatever the headers say.
addEventListener("pagehide", () => document.getElementById("secret")?.remove());

for (const input of document.querySelectorAll("[data-fills]")) {
  input.closest("label").hidden = false;
  input.addEventListener("change", async () => {
    const [file] = input.files;
    if (!file) return;
    const fields = input.form.elements;
    fields[input.dataset.fills].value = await file.text();
    fields.name.value ||= file.name.replace(/\.[^.]*$/, "");
  });
}

// While a crawl runs, its lists are fetched again. They are replaced only when they have changed.
let lastFetched;
async function refresh() {
  const lists = document.querySelector("[data-refresh]");
  if (!lists) return;
  const answer = await fetch(lists.dataset.refresh).catch(() => null);
  if (answer?.ok) {
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(lists.id);
    if (!fresh) return; // The session has ended.
    if (fresh.textContent !== lastFetched) {
      lastFetched = fresh.textContent;
      lists.replaceWith(fresh);
      dispatchEvent(new Event("refreshed"));
    }
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 1000);
