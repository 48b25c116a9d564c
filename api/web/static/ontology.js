// Narrows the ontology to the terms whose names or definitions hold some text.

const box = document.getElementById("narrow");
const terms = [...document.querySelectorAll(".term")].map((entry) => {
  const texts = [entry.firstElementChild, entry.querySelector("p")].map((each) => each.textContent);
  return { entry, text: texts.join(" ").toLowerCase() };
});

function narrow() {
  const wanted = box.value.trim().toLowerCase();
  for (const { entry, text } of terms) entry.hidden = !text.includes(wanted);
  const count = terms.filter(({ entry }) => !entry.hidden).length;
  document.getElementById("matching").textContent = wanted && `${count} of ${terms.length} terms`;
}

box.hidden = false;
box.addEventListener("input", narrow);

// A link may lead to a term that is filtered out.
document.addEventListener("click", (event) => {
  if (!event.target.closest("main a[href^='#']")) return;
  box.value = "";
  narrow();
});
