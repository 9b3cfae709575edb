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

const shown = new WeakMap();

// Draws again only if `content` differs, so that a selection or the focus survives an update.
export function update(element, content, draw) {
  const key = JSON.stringify(content);
  if (shown.get(element) === key) return false;
  shown.set(element, key);
  element.replaceChildren(...draw(content));
  return true;
}

export function showText(element, text) {
  element.hidden = !text;
  update(element, text ?? "", (content) => [content]);
}
