// Makes elements. The program's names enter the page only here, and only as text.
/* exported element, shape, fill, button, swatch, note, prose, onResize */

// Those that would break a line or reorder it, as in a terminal.
// eslint-disable-next-line no-control-regex
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function visible(text) {
  return String(text).replace(CONTROLS,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// Children may be nested lists. Those that are null, undefined, false or "" are skipped.
function fill(node, ...children) {
  const kept = children.flat(Infinity).filter((child) => child || child === 0);
  node.replaceChildren(...kept.map((child) => child instanceof Node ? child : visible(child)));
  return node;
}

function equip(node, {style, ...attributes}, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, visible(value));
  }
  // The page's policy forbids the attribute, but not the object.
  for (const [name, value] of Object.entries(style || {})) node.style.setProperty(name, value);
  return fill(node, children);
}

// `name` is "tag" or "tag.class.class". An attribute that is a function is a listener.
function element(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  return equip(node, attributes, children);
}

function shape(tag, attributes, ...children) {
  return equip(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(classes, click, ...children) {
  return element(`button.${classes}`, {type: "button", click}, children);
}

function swatch(colour, isLine) {
  return element(isLine ? "span.swatch.line" : "span.swatch", {style: {"--colour": colour}});
}

function note(...children) {
  return element("p.note", {}, children);
}

// What is between backticks is code.
function prose(text) {
  return text.split(/`([^`]*)`/).map((piece, i) => i % 2 ? element("code", {}, piece) : piece);
}

// Also when it is first shown. Drawing inside the observer's own call would be reported as a loop.
function onResize(node, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (node.clientWidth && node.clientWidth !== width) requestAnimationFrame(draw);
    width = node.clientWidth;
  }).observe(node);
}
