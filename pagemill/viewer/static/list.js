// The list of documents, which narrows as you type.

import { listenForKeys, moveFocus, nameLanguages } from "./shared.js";

const form = document.querySelector("form");
let searching = new AbortController();

async function search() {
  searching.abort();
  searching = new AbortController();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const address = `${form.action}${query.size ? "?" : ""}${query}`;
  let results = null;
  try {
    const response = await fetch(address, { signal: searching.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    results = page.getElementById("results");
  } catch (error) {
    if (error.name === "AbortError") return;
  }
  if (!results) return location.assign(address); // which shows what is wrong
  document.getElementById("results").replaceWith(results);
  document.getElementById("announcement").textContent = results.dataset.count;
  history.replaceState(null, "", address);
  shown();
}

function shown() {
  nameLanguages();
  for (const storage of [sessionStorage, localStorage]) storage.setItem("search", location.search);
}

form.addEventListener("input", search);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await search();
  moveFocus(".open", 1);
});
listenForKeys({
  "/": () => form.elements.q.select(),
  j: () => moveFocus(".open", 1),
  k: () => moveFocus(".open", -1),
});
if (matchMedia("(hover: hover)").matches) form.elements.q.focus({ preventScroll: true });
shown();
