// Elements are built here and nowhere else. A string always becomes text, never markup.

/** `h.a({href}, "text")` makes an element. Children may be lists, and falsy ones are left out. */
export const h = new Proxy({}, { get: (_, tag) => (...parts) => element(tag, parts) });

function element(tag, parts) {
  const node = document.createElement(tag);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, parts);
}

/** Replace a node's children. A control that is drawn again keeps the keyboard's focus. */
export function fill(node, ...children) {
  const { id, selectionStart, selectionEnd } = node.contains(document.activeElement) ? document.activeElement : {};
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  const twin = id && document.getElementById(id);
  if (twin) twin.focus();
  if (twin && selectionStart != null) twin.setSelectionRange(selectionStart, selectionEnd);
  return node;
}

/** A template tag that keeps each value within its part of an address. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h.a({ href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
