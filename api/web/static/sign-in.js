// The server never sees an address's fragment, so it is added to the way back here.

const next = document.querySelector("[name=next]");
const provider = document.querySelector("#provider");
if (!next.value.includes("#")) next.value += location.hash;
if (provider) provider.search = new URLSearchParams({ next: next.value });
