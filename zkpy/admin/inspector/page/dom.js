// Building elements. A string only ever becomes a text node, and the page's policy forbids the rest.

// Characters that would hide, or reorder what is around them.
const UNSEEN = /(?![\n\t])[\p{C}\p{Zl}\p{Zp}]/gu;

const visible = (text) => text.replace(UNSEEN, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false)
    .map((child) => (child instanceof Node ? child : visible(String(child))));

/** `el("a.mono", { href }, "text")`. The attributes may be left out. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

/** Replaces the content, and keeps the keyboard's place and what was scrolled. */
export function fill(container, ...children) {
  const sameness = (element) => element.getAttribute("href") ?? element.ariaLabel ?? element.textContent;
  const alike = (key) => [...container.querySelectorAll("a, button, pre")].filter((each) => sameness(each) === key);
  const scrollers = () => [...container.querySelectorAll(".scroll, .paths, pre")];
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  const place = focused && alike(sameness(focused)).indexOf(focused);
  const scrolled = scrollers().map((each) => [each.scrollLeft, each.scrollTop]);
  container.replaceChildren(...nodes(children));
  scrollers().forEach((each, index) => each.scrollTo(...(scrolled[index] ?? [0, 0])));
  if (focused) alike(sameness(focused))[place]?.focus({ preventScroll: true });
}

/** A refresh would drop the selection of somebody who is copying an id. */
export function isSelecting(container) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(container, true);
}
