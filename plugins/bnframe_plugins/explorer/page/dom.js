// Small helpers for the document. Users' text only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export const paragraph = (text) => element("p", "", text);

export function shape(tag, attributes = {}) {
  return withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// Whether a key that is pressed here is meant for a field, and so is none of the page's shortcuts.
export const isField = (node) => node.matches("textarea, select, input:not([type=checkbox])");

// The veil has a class of its own, since a style that went by `main` would visit every card.
export function setBusy(isBusy) {
  document.querySelector("main").ariaBusy = String(isBusy);
  $("veil").classList.toggle("drawn", isBusy);
}

// Show an error or, with null, take the last one away.
export const showProblem = (error) => showMessage($("problem"), error?.message);

// Show some lines that are not errors or, with none, take the last ones away.
export const showNotice = (...lines) => showMessage($("notice"), lines.join("\n"));

function showMessage(node, text) {
  node.hidden = !text;
  node.textContent = text ?? "";
}
