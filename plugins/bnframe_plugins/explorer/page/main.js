// Ties the page together.

import { messageOf, readAddress } from "./address.js";
import { call, post, setVersion } from "./api.js";
import { Board } from "./board.js";
import { $, element, isField, setBusy, showNotice, showProblem } from "./dom.js";
import { Explorer, countChange } from "./explorer.js";
import { Panel } from "./panel.js";
import { Search } from "./search.js";
import { View } from "./view.js";

const modeOf = (intervening) => (intervening ? "do" : $("mode").value);

const board = new Board($("board"), {
  onState: (name, state, intervening) => explorer.toggle(name, state, modeOf(intervening)),
  onNumber: (name, text, intervening) => explorer.setNumber(name, text, modeOf(intervening)),
  onName: (name, isByKey) => {
    setTarget(explorer.wanted.get("target") === name ? null : name);
    if (isByKey && !$("panel").hidden) $("panel").focus(); // or else it is after all the other cards
  },
});
const view = new View($("view"), board);
const explorer = new Explorer(board, {
  onWanted: showPanel,
  onStale: () => (editor ? editor.reload() : location.reload()),
});
const panel = new Panel();
let editor = null;

new Search(board, view);

// Open the panel for a variable or, with null, close it.
function setTarget(name) {
  const closing = !name && board.cards.get(explorer.wanted.get("target"));
  if (closing && $("panel").contains(document.activeElement)) closing.heading.focus({ preventScroll: true });
  return explorer.change((state) => (name ? state.set("target", name) : state.delete("target")));
}

function showPanel(state, answered) {
  const card = board.cards.get(state.get("target"));
  const isNew = card && !card.node.classList.contains("target");
  board.mark("target", [state.get("target")]);
  $("panel").hidden = !card;
  editor?.form.show(card?.variable);
  panel.show(card?.variable, messageOf(state, explorer.network), answered, explorer.network.version);
  $("analysis").firstElementChild.textContent =
    `${card?.variable.kind === "decision" ? "Its policy, why" : "Why"} it moved, and what to test next`;
  view.resized();
  if (isNew) view.reveal(card.node);
}

async function download() {
  await editor?.finishTyping();
  const { title, extensions } = explorer.network;
  const format = $("format").value;
  showProblem(null);
  showNotice(`Making the ${format} file…`);
  try {
    const response = await post("download", { ...messageOf(explorer.wanted, explorer.network), format });
    const href = URL.createObjectURL(await response.blob());
    Object.assign(element("a", ""), { href, download: title + extensions[format] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    const losses = decodeURIComponent(response.headers.get("X-Losses"));
    const lines = losses ? [`Downloaded as ${format}, but: ${losses}.`] : [];
    showNotice(...lines, ...(editor?.unfinishedLines() ?? []));
  } catch (error) {
    showNotice();
    showProblem(error);
  }
}

function fillHeader(network) {
  document.title = `${network.title} – bnframe`;
  $("title").textContent = $("title").title = network.title;
  $("numbers").hidden =
    network.editor || network.variables.every(({ states, kind }) => states.length || kind === "utility");
  $("decisions").hidden = network.editor || network.variables.every(({ kind }) => kind !== "decision");
  $("backend").append(...network.backends.map((name) => new Option(name)));
  $("format").append(...network.formats.map((name) => new Option(name)));
  $("reading").hidden = !network.notes.length;
  $("reading").firstChild.textContent = `On reading the file: ${network.notes.join("; ")}.`;
}

function listen() {
  $("backend").onchange = ({ target }) => explorer.change((state) => state.set("backend", target.value));
  $("backend").onblur = () => explorer.showBackend();
  $("best").onchange = ({ target }) =>
    explorer.change((state) => (target.checked ? state.set("best", "1") : state.delete("best")));
  $("clear").onclick = () => explorer.clearFindings();
  $("close").onclick = () => setTarget(null);
  $("download").onclick = download;
  $("more").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true");
  $("reading").lastChild.onclick = () => ($("reading").hidden = true);
  $("messages").onclick = ({ target }) =>
    getSelection().isCollapsed && target.matches("p") && (target.hidden = true);
  $("analysis").ontoggle = () => showPanel(explorer.wanted, null);
  ignoreSecondClickOnNames();
  $("in").onclick = () => view.zoom(1.25);
  $("out").onclick = () => view.zoom(0.8);
  $("fit").onclick = () => view.fit();
  addEventListener("popstate", () => explorer.restore(readAddress()).then(countChange));
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || $("confirm").open) return;
    if (event.key === "Escape" && explorer.wanted.has("target")) setTarget(null);
    if (event.key === "Escape") showNotice();
    if (event.key === "/" && !isField(event.target)) {
      event.preventDefault();
      $("search").select();
    }
  });
}

// People double-click a name to open it. The first click has done that, and may have moved the cards.
function ignoreSecondClickOnNames() {
  let isAfterName = false;
  const filter = (event) => {
    if (event.detail <= 1) isAfterName = Boolean(event.target.closest(".name"));
    else if (isAfterName) event.stopPropagation();
  };
  for (const type of ["click", "dblclick"]) addEventListener(type, filter, true);
}

try {
  const network = await call("network");
  setVersion(network.version);
  fillHeader(network);
  explorer.setNetwork(network);
  if (network.editor) {
    const { Editor } = await import("./editor.js");
    editor = new Editor({ board, view, explorer, setTarget });
    editor.draw(network);
  } else {
    board.setVariables(network.variables);
    const { centres, arcs } = await call("layout", { sizes: board.sizes() });
    board.place(centres);
    board.drawArcs(arcs);
  }
  listen();
  const state = readAddress();
  view.open(board.cardToStartAt(state));
  await explorer.restore(state);
} catch (error) {
  showProblem(error);
  setBusy(false);
}
countChange();
