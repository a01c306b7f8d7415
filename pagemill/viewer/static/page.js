// A block and its boxes light each other up, and the address keeps what is chosen.

import { pictureLoaded } from "./picture.js";
import { leadBackToSearch, listenForKeys, moveFocus, nameLanguages } from "./shared.js";

const BOTH_SIDES = ".canvas, .scroller";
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
  for (const pane of main.querySelectorAll(BOTH_SIDES)) {
    const part = partsOf(id).find((each) => pane.contains(each) && each.getClientRects().length);
    if (!pane.contains(clicked)) part?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

/** Scrolls each pane to the first of the selectors that it shows, unless that is in view. */
function reveal(selectors, panes = BOTH_SIDES) {
  for (const pane of main.querySelectorAll(panes)) {
    const parts = selectors.flatMap((selector) => [...pane.querySelectorAll(selector)]);
    const part = parts.find((each) => each.getClientRects().length);
    if (!part) continue;
    const [box, frame] = [part, pane].map((each) => each.getBoundingClientRect());
    const isInView = box.top >= frame.top && box.bottom <= frame.bottom;
    const block = isInView ? "nearest" : box.height < frame.height ? "center" : "start";
    part.scrollIntoView({ block, inline: "nearest" });
  }
}

/** An address names a block, or the kind of page that its link went on to, or neither. */
function arrive(target, panes) {
  const doubt = ["mark", "rect.doubt", "[data-block].doubted"];
  const repair = ["[data-repair]", "[data-block].repaired"];
  if (partsOf(target).length) return choose(target);
  choose("");
  reveal(target === "repaired" ? [...repair, ...doubt] : [...doubt, ...repair], panes);
}

function step(by) {
  const current = [...main.querySelectorAll(".scroller .lit")].find((each) => each.offsetParent);
  const next = moveFocus(".scroller [data-block]", by, current);
  if (next) choose(next.dataset.block);
}

/** The choice of a tab goes with every link to another page. */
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
  // With the focus on a tab, the arrow keys would choose another and turn no page.
  if (event.detail && event.target.matches("[type=radio]")) event.target.blur();
  const remark = event.target.closest("a[href]:is([data-repair], [data-doubt])");
  if (!remark) return;
  event.preventDefault();
  choose(remark.hash.slice(1));
  const [[kind, number]] = Object.entries(remark.dataset);
  const own = `[data-${kind}="${number}"]`;
  main.querySelector(`rect${own}`)?.classList.add("lit");
  reveal([own]); // its block may be longer than the screen
});
main.addEventListener("change", (event) => {
  keepView(event.target.value);
  chooseFromAddress();
});
addEventListener("hashchange", () => arrive(location.hash.slice(1)));
listenForKeys({
  j: () => step(1),
  k: () => step(-1),
  g: () => form.elements.page.select(),
  Escape: () => (document.getElementById("keys").hidePopover(), choose("")),
});
leadBackToSearch();
keepView(new URLSearchParams(location.search).get("view"));
nameLanguages();
const target = location.hash.slice(1);
arrive(target);
pictureLoaded.then(() => (location.hash ? chooseFromAddress() : arrive(target, ".canvas")));
