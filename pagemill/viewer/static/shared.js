// What the list and the page have in common.

const PAN = { ArrowLeft: -80, ArrowRight: 80 }; // pixels

/** A key runs its action, or else clicks the element that names it in `data-key`. */
export function listenForKeys(actions) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=radio]), select");
    if (isTyping && event.key === "Escape") event.target.blur();
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.startsWith("Arrow") && event.target.matches("[type=radio]:focus-visible")) return;
    if (event.shiftKey && event.key in PAN) return event.target.scrollBy(PAN[event.key], 0);
    const named = [...document.querySelectorAll("[data-key]")].find((element) =>
      element.dataset.key.split(" ").includes(event.key),
    );
    const action = actions[event.key] ?? named?.click.bind(named);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/** To this tab's last search or, in a tab that has made none, to the last of any. */
export function leadBackToSearch() {
  const search = sessionStorage.getItem("search") ?? localStorage.getItem("search");
  document.getElementById("back").search = search ?? "";
}

/** Focuses the visible element that is `step` places from the current one. */
export function moveFocus(selector, step, current = document.activeElement) {
  const elements = [...document.querySelectorAll(selector)].filter((each) => each.offsetParent);
  const next = elements[Math.max(elements.indexOf(current) + step, 0)];
  next?.focus();
  return next;
}

export function nameLanguages() {
  const names = new Intl.DisplayNames("en", { type: "language" });
  for (const element of document.querySelectorAll("[data-language]")) {
    const code = element.dataset.language;
    if (/^[a-z]{2,3}$/.test(code)) element.textContent = names.of(code);
  }
}
