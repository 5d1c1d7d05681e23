// Ties the page together. The URL holds the state: findings, backend, target and explanation.

import { Board, element, percentage } from "./board.js";
import * as panel from "./panel.js";
import { View } from "./view.js";

const $ = (id) => document.getElementById(id);
const KINDS = ["evidence", "do"];

async function post(method, message = {}) {
  const response = await fetch(`api/${method}`, { method: "POST", body: JSON.stringify(message) }).catch(() => {
    throw new Error("The explorer has stopped. Start it again with bnframe explore.");
  });
  if (response.ok) return response;
  const { error, conflict } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { conflict });
}

const call = async (method, message) => (await post(method, message)).json();

function findingsOf(state) {
  const pairs = KINDS.flatMap((kind) =>
    [...state].filter(([key]) => key.startsWith(`${kind}.`)).map(([key, value]) => [key.slice(kind.length + 1), { kind, state: value }]),
  );
  return new Map(pairs);
}

function messageOf(state) {
  const findings = [...findingsOf(state)];
  const ofKind = (kind) => Object.fromEntries(findings.filter(([, f]) => f.kind === kind).map(([name, f]) => [name, f.state]));
  return { evidence: ofKind("evidence"), do: ofKind("do"), backend: state.get("backend") ?? network.backend, target: state.get("target") ?? "" };
}

function complain(error) {
  $("problem").hidden = !error;
  $("problem").textContent = error ? error.message : "";
  board.mark("conflict", error?.conflict ?? []);
}

// Changes take turns, each starting from the last state that had an answer.
let shown = new URLSearchParams();
let turn = Promise.resolve();
const priors = new Map();

function change(edit, record = true) {
  return (turn = turn.then(async () => {
    const state = new URLSearchParams(shown);
    try {
      await show(edit(state) ?? state);
      complain(null);
    } catch (error) {
      complain(error);
    }
    const query = shown.size ? `?${shown}` : "";
    if (query !== location.search) history[record ? "pushState" : "replaceState"](null, "", query || location.pathname);
    $("backend").value = messageOf(shown).backend;
    $("best").checked = shown.has("best");
    document.body.dataset.changes = Number(document.body.dataset.changes ?? 0) + 1;
  }));
}

async function show(state) {
  const message = messageOf(state);
  const answer = await call("query", message);
  const best = state.has("best") && (await call("explanation", message));
  if (!priors.has(message.backend)) {
    // A backend may decline the network as a whole and still answer under these findings.
    const prior = await call("query", { backend: message.backend }).catch(() => call("query", { backend: "auto" }));
    priors.set(message.backend, prior.beliefs);
  }
  shown = state;
  board.show(answer, priors.get(message.backend), findingsOf(state));
  board.star(new Map(best ? best.assignment : []));
  const facts = [`${answer.exact ? "Exact" : "Approximate"}, by ${answer.backend}`, `log P(evidence) = ${answer.logEvidence.toFixed(4).replace("-0.0000", "0.0000")}`];
  if (best) facts.push(`★ marks the best explanation, with probability ${best.probability < 0.001 ? best.probability.toExponential(2) : percentage(best.probability)}`);
  $("status").textContent = [...facts, ...answer.warnings].join(" · ");
  showPanel(state, message);
}

// Not awaited, so that a slow analysis never holds up the beliefs.
async function showPanel(state, message) {
  const card = board.cards.get(message.target);
  board.mark("target", [message.target]);
  $("panel").hidden = !card;
  if (!card) return;
  $("about").replaceChildren(...panel.about(card.variable));
  $("why").replaceChildren(...panel.why({ sentences: ["Working…"] }));
  for (const part of ["table", "why"]) {
    const content = await call(part, message).then(panel[part], (error) => [element("p", "", error.message)]);
    if (shown !== state) return;
    $(part).replaceChildren(...content);
  }
}

function toggle(name, value, intervening) {
  const kind = intervening ? "do" : $("mode").value;
  change((state) => {
    const old = findingsOf(state).get(name);
    for (const each of KINDS) state.delete(`${each}.${name}`);
    if (old?.state !== value || (kind === "do" && old.kind !== "do")) state.set(`${kind}.${name}`, value);
  });
}

function search() {
  const wanted = $("search").value.trim().toLowerCase();
  const texts = ({ variable }) => [variable.name, variable.label].map((text) => text.toLowerCase());
  const cards = [...board.cards.values()];
  const card = cards.find((c) => texts(c).includes(wanted)) ?? cards.find((c) => texts(c).some((text) => text.includes(wanted)));
  if (!wanted) return;
  complain(card ? null : new Error(`No variable matches ${$("search").value}.`));
  if (!card) return;
  view.reveal(card.node);
  card.heading.focus({ preventScroll: true, focusVisible: true });
}

async function download() {
  try {
    const format = $("format").value;
    const response = await post("download", { ...messageOf(shown), format });
    const href = URL.createObjectURL(await response.blob());
    Object.assign(element("a", ""), { href, download: `${network.title}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    const losses = decodeURIComponent(response.headers.get("X-Losses"));
    complain(losses ? new Error(`Saved as ${format}, but: ${losses}.`) : null);
  } catch (error) {
    complain(error);
  }
}

const setTarget = (name) => change((state) => (name && state.get("target") !== name ? state.set("target", name) : state.delete("target")));
const fromLocation = () => new URLSearchParams(location.search);

const network = await call("network");
const board = new Board($("board"), network.variables, { onState: toggle, onName: setTarget });
const view = new View($("view"), $("board"));

document.title = `${network.title} – bnframe`;
$("title").textContent = network.title;
for (const [id, texts] of [["backend", network.backends], ["format", network.formats], ["names", board.cards.keys()]]) {
  for (const text of texts) $(id).append(new Option(text, text));
}
$("backend").onchange = ({ target: { value } }) => change((state) => state.set("backend", value));
$("best").onchange = ({ target: { checked } }) => change((state) => (checked ? state.set("best", "1") : state.delete("best")));
$("clear").onclick = () => change((state) => findingsOf(state).forEach(({ kind }, name) => state.delete(`${kind}.${name}`)));
$("close").onclick = () => setTarget(null);
$("download").onclick = download;
$("search").onchange = search;
$("search").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  search();
};
$("in").onclick = () => view.zoom(1.25);
$("out").onclick = () => view.zoom(0.8);
$("fit").onclick = () => view.fit();
onpopstate = () => change(fromLocation, false);
onkeydown = (event) => {
  if (event.key === "Escape") setTarget(null);
  if (event.key === "/" && event.target !== $("search")) {
    event.preventDefault();
    $("search").select();
  }
};

try {
  const wanted = fromLocation();
  const extent = board.place(await call("layout", { sizes: board.sizes }));
  // The prior comes first, so that there is a view to keep if the address asks the impossible.
  await show(shown).catch(complain);
  await change(() => wanted, false);
  view.fit(extent);
} catch (error) {
  complain(error);
}
