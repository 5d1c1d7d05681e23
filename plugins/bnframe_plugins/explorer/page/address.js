// The page's state, which is the parameters of its address: findings, backend, target and explanation.
// A finding is a parameter such as evidence.Alarm=yes, do.Alarm=yes or, repeated, not.Colour=red.

import { token } from "./api.js";

const KINDS = ["evidence", "not", "do"];

export function readAddress() {
  const state = new URLSearchParams(location.search);
  state.delete("token");
  return state;
}

export function writeAddress(state, addToHistory) {
  const parameters = new URLSearchParams([...(token ? [["token", token]] : []), ...state]);
  const query = parameters.size ? `?${parameters}` : "";
  if (query !== location.search)
    history[addToHistory ? "pushState" : "replaceState"](null, "", query || location.pathname);
}

// The kind and the variable of a parameter, or null if it is not a finding.
export function findingOf(key) {
  const kind = KINDS.find((each) => key.startsWith(`${each}.`));
  return kind ? { kind, name: key.slice(kind.length + 1) } : null;
}

// Each variable's finding: its kind, and the states or the number that it names.
export function findingsOf(state) {
  const findings = new Map();
  for (const key of state.keys()) {
    const { kind, name } = findingOf(key) ?? {};
    if (kind) findings.set(name, { kind, state: state.get(key), states: state.getAll(key) });
  }
  return findings;
}

export function clearFinding(state, name) {
  for (const kind of KINDS) state.delete(`${kind}.${name}`);
}

// The state as a request to the server, apart from the target.
export function messageOf(state, network) {
  const pairs = { evidence: [], do: [] };
  for (const [name, finding] of findingsOf(state)) {
    if (finding.kind !== "not") {
      pairs[finding.kind].push([name, finding.state]);
      continue;
    }
    // If a name is unknown, the server is left to say so.
    const all = network.variables.find((variable) => variable.name === name)?.states ?? [];
    const unknown = finding.states.filter((each) => !all.includes(each));
    pairs.evidence.push([name, [...unknown, ...all.filter((each) => !finding.states.includes(each))]]);
  }
  return {
    // Unlike an assignment, fromEntries also works for a variable that is named __proto__.
    evidence: Object.fromEntries(pairs.evidence),
    do: Object.fromEntries(pairs.do),
    backend: state.get("backend") ?? network.backend,
    labels: true,
  };
}

// The state for a network that has been edited. It follows a new name, and forgets what is gone.
export function followEdit(state, before, after) {
  const followed = new URLSearchParams();
  const statesOf = (network, name) => network.variables.find((each) => each.name === name).states;
  for (const [key, value] of state) {
    const { kind, name } = findingOf(key) ?? { name: key === "target" ? value : null };
    const newName = successor(name, namesOf(before), namesOf(after));
    if (name === null) followed.append(key, value);
    else if (newName && !kind) followed.append(key, newName);
    else if (newName) {
      const states = statesOf(before, name);
      const newValue = states.includes(value) ? successor(value, states, statesOf(after, newName)) : value;
      if (newValue) followed.append(`${kind}.${newName}`, newValue);
    }
  }
  return followed;
}

// An edit renames one thing at a time, and leaves it in its place.
function successor(name, before, after) {
  if (after.includes(name)) return name;
  return before.length === after.length ? after[before.indexOf(name)] : undefined;
}

// The old and the new name of each variable that an edit has renamed.
export function renamesBetween(before, after) {
  const [oldNames, newNames] = [namesOf(before), namesOf(after)];
  const kept = new Set(newNames);
  const pairs = oldNames
    .filter((name) => !kept.has(name))
    .map((name) => [name, successor(name, oldNames, newNames)]);
  return pairs.filter(([, renamed]) => renamed);
}

const namesOf = (network) => network.variables.map(({ name }) => name);
