// What the list and the page have in common.

/** A key runs its action, or else clicks the element that names it in `data-key`. */
export function listenForKeys(actions) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=radio]), select");
    if (isTyping && event.key === "Escape") event.target.blur();
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.startsWith("Arrow") && usesArrows(event.target)) return;
    const named = [...document.querySelectorAll("[data-key]")].find((element) =>
      element.dataset.key.split(" ").includes(event.key),
    );
    const action = actions[event.key] ?? named?.click.bind(named);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function usesArrows(element) {
  const scrollsSideways = element.scrollWidth > element.clientWidth + 1;
  return scrollsSideways || element.matches("[type=radio]:focus-visible");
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
