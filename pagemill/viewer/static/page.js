// A block and its boxes light each other up, and the address keeps what is chosen.

import { pictureLoaded } from "./picture.js";
import { listenForKeys, moveFocus, nameLanguages } from "./shared.js";

const main = document.querySelector("main");
const form = document.getElementById("go");
const partsOf = (id) => [...main.querySelectorAll(`[data-block="${CSS.escape(id)}"]`)];
const blockAt = (event) => event.target.closest("[data-block]");

function light(id, className) {
  for (const part of main.querySelectorAll(`.${className}`)) part.classList.remove(className);
  for (const part of partsOf(id)) part.classList.add(className);
}

/** Brings the block into view on both sides, but for the side that was clicked. */
function choose(id, clicked) {
  light(id, "lit");
  history.replaceState(null, "", location.pathname + location.search + (id && `#${id}`));
  for (const pane of main.querySelectorAll(".canvas, .scroller")) {
    const part = partsOf(id).find((each) => pane.contains(each) && each.getClientRects().length);
    if (!pane.contains(clicked)) part?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function step(by) {
  const current = [...main.querySelectorAll(".scroller .lit")].find((each) => each.offsetParent);
  const next = moveFocus(".scroller [data-block]", by, current);
  if (next) choose(next.dataset.block);
}

/** The choice of text, source or differences goes with every link to another page. */
function keepView(view) {
  const withView = (address) => {
    const url = new URL(address);
    view && view !== "text" ? url.searchParams.set("view", view) : url.searchParams.delete("view");
    return url;
  };
  history.replaceState(null, "", withView(location.href));
  for (const link of document.querySelectorAll("nav a[href]")) link.href = withView(link.href);
}

const chooseFromAddress = () => choose(location.hash.slice(1));

main.addEventListener("pointerover", (event) => light(blockAt(event)?.dataset.block ?? "", "near"));
main.addEventListener("pointerleave", () => light("", "near"));
main.addEventListener("click", (event) => {
  if (blockAt(event)) choose(blockAt(event).dataset.block, event.target);
});
main.addEventListener("change", (event) => {
  keepView(event.target.value);
  chooseFromAddress();
});
addEventListener("hashchange", chooseFromAddress);
listenForKeys({
  j: () => step(1),
  k: () => step(-1),
  g: () => form.elements.page.select(),
  Escape: () => (document.getElementById("keys").hidePopover(), choose("")),
});
document.getElementById("back").search = sessionStorage.getItem("search") ?? "";
keepView(new URLSearchParams(location.search).get("view"));
nameLanguages();
chooseFromAddress();
pictureLoaded.then(chooseFromAddress);
