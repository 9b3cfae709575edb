// Names and errors only ever become text nodes and attribute values, never markup.

export const byId = (id) => document.getElementById(id);
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A long name wraps after an underscore or a dot.
export const breakable = (name) => name.split(/(?<=[_./])/).flatMap((part) => [html("wbr", {}), part]).slice(1);

const shown = new WeakMap();

// Draws again only if `content` differs, so that a selection survives. The focus goes to the same `data-id`.
export function update(element, content, draw) {
  const key = JSON.stringify(content);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.id;
  element.replaceChildren(...draw(content));
  if (focused) element.querySelector(`[data-id="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export function showText(element, text) {
  element.hidden = !text;
  update(element, text ?? "", (content) => [content]);
}
