// On a phone the filters stay open after a choice, so that several can be chosen in a row.

const panel = document.getElementById("filters");

panel?.addEventListener("click", ({ target }) => {
  const choice = target.closest("a");
  if (choice && panel.matches(":popover-open")) choice.hash = "filtering";
});
if (location.hash === "#filtering") {
  history.replaceState(null, "", location.pathname + location.search);
  panel?.showPopover();
}
