// Keeps the beliefs on the cards in step with the page's state.

import { clearFinding, findingOf, findingsOf, messageOf, writeAddress } from "./address.js";
import { call } from "./api.js";
import { percentage, utilityText } from "./cards.js";
import { $, setBusy, showProblem } from "./dom.js";

export class Explorer {
  shown = new URLSearchParams(); // the last state that had an answer
  wanted = this.shown; // the state that is being answered, or else the one that is shown
  #asked = {}; // the last question, with the promise of its answer
  #priors = new Map(); // by backend
  #isAnswered = false; // whether the numbers on the cards are for this network

  // `onWanted` is told each state at once, with a promise that is kept when its beliefs are known.
  constructor(board, { onWanted, onStale }) {
    Object.assign(this, { board, onWanted, onStale });
  }

  // From now on, ask about this network. If it has no answer, its cards will show no numbers.
  setNetwork(network) {
    this.network = network;
    this.shown = new URLSearchParams();
    this.#priors = new Map();
    this.#isAnswered = false;
  }

  // Alter the state, and show its answer. A later change need not wait: it takes this one's place.
  // The result says whether the change was accepted.
  async change(edit) {
    const state = new URLSearchParams(this.wanted);
    edit(state);
    const error = await this.#show(state);
    if (this.wanted === state) {
      // A stale page is drawn anew, and then shows what its address asks for.
      if (error && !error.isStale) this.#keepShown(state);
      writeAddress(this.wanted, true);
      this.#report(error);
    }
    countChange();
    return !error;
  }

  // Show as much of a state as can be answered, and say what was left out. The address is left alone.
  async restore(state) {
    let error = await this.#show(state);
    let tried = state;
    if (error?.isRefusal && this.wanted === state) {
      const { kept, reasons } = await this.#acceptablePart(state);
      if (kept && this.wanted === state) {
        tried = kept;
        error = (await this.#show(kept)) ?? new Error(reasons.join("\n"));
      }
    }
    if (this.wanted === tried) this.#report(error);
  }

  // A click sets a finding, and a second click clears it. An observation can become an intervention.
  toggle(name, value, kind) {
    return this.change((state) => {
      const old = findingsOf(state).get(name);
      const isSet = old?.states.includes(value) && (old.kind === kind || kind === "evidence");
      const others =
        old?.kind === "not" && (isSet || kind === "not") ? old.states.filter((each) => each !== value) : [];
      clearFinding(state, name);
      for (const other of others) state.append(`not.${name}`, other);
      if (!isSet) state.append(`${kind}.${name}`, value);
    });
  }

  // A number that is typed sets a finding, and no text clears it. An intervention stays one.
  setNumber(name, text, mode) {
    return this.change((state) => {
      const kind = state.has(`do.${name}`) || mode === "do" ? "do" : "evidence";
      clearFinding(state, name);
      if (text) state.set(`${kind}.${name}`, text);
    });
  }

  clearFindings() {
    return this.change((state) => findingsOf(state).forEach((_, name) => clearFinding(state, name)));
  }

  // Ask for a state's answer, and show it unless another state is wanted by then. Returns any error.
  async #show(state) {
    this.wanted = state;
    setBusy(true);
    const answered = this.#answer(state);
    this.onWanted(state, answered);
    try {
      const { answer, prior, best } = await answered;
      if (this.wanted !== state) return null;
      this.shown = state;
      this.#isAnswered = true;
      this.board.show(answer, prior, findingsOf(state));
      this.board.star(new Map(best ? best.assignment : []));
      $("status").textContent = this.#statusText(answer, best);
      return null;
    } catch (error) {
      return this.wanted === state ? error : null;
    }
  }

  #answer(state) {
    const message = messageOf(state, this.network);
    const question = JSON.stringify([this.network.version, message, state.has("best")]);
    if (question !== this.#asked.question) {
      this.#asked.control?.abort();
      const control = new AbortController();
      const asked = { question, control, reply: this.#ask(message, state.has("best"), control.signal) };
      asked.reply.catch(() => (asked.question = null)); // so that it can be tried again
      this.#asked = asked;
    }
    return this.#asked.reply;
  }

  async #ask(message, withBest, signal) {
    const priors = this.#priors;
    const answer = await call("query", message, signal);
    const best = withBest && (await call("explanation", message, signal));
    if (!Object.keys({ ...message.evidence, ...message.do }).length) priors.set(message.backend, answer);
    if (!priors.has(message.backend)) {
      // A backend may decline the network as a whole and still answer under these findings.
      const priorBy = (backend) => call("query", { backend, labels: true }, signal);
      priors.set(message.backend, await priorBy(message.backend).catch(() => priorBy("auto")));
    }
    return { answer, best, prior: priors.get(message.backend) };
  }

  // Try a state's parameters one after another. If none is at fault, nothing is `kept`.
  async #acceptablePart(state) {
    let kept = new URLSearchParams();
    const refusalOf = (trial) =>
      this.#answer(trial).then(
        () => null,
        (error) => error,
      );
    const reasons = [];
    if (await refusalOf(kept)) return {};
    for (const [key, value] of state) {
      if (this.wanted !== state) return {};
      const trial = new URLSearchParams([...kept, [key, value]]);
      const error = await refusalOf(trial);
      if (error) reasons.push(`Left out ${findingOf(key)?.name ?? key}=${value}: ${error.message}`);
      else kept = trial;
    }
    return { kept, reasons };
  }

  // After a refusal, go back to the findings that are shown, but leave the panel as it was asked for.
  #keepShown(refused) {
    this.wanted = new URLSearchParams(this.shown);
    if (refused.has("target")) this.wanted.set("target", refused.get("target"));
    else this.wanted.delete("target");
    this.onWanted(this.wanted, Promise.resolve());
  }

  #report(error) {
    setBusy(false);
    if (error?.isStale) return this.onStale();
    showProblem(error);
    this.board.mark("conflict", error?.conflict ?? []);
    this.board.node.classList.toggle("blank", !this.#isAnswered);
    if (!this.#isAnswered) $("status").textContent = "There are no beliefs to show.";
    $("best").checked = this.wanted.has("best");
    this.showBackend();
  }

  // While the menu has the focus it stays on a backend that declined, so that arrow keys can pass that.
  showBackend() {
    const { backend } = messageOf(this.wanted, this.network);
    if (document.activeElement !== $("backend")) $("backend").value = backend;
    $("backend").ariaInvalid = $("backend").value === backend ? null : "true";
  }

  #statusText(answer, best) {
    const logEvidence = answer.logEvidence.toFixed(4).replace("-0.0000", "0.0000");
    const observed = [...findingsOf(this.shown)].filter(([, { kind }]) => kind === "evidence");
    const hasNumbers = observed.some(([name]) => !this.board.cards.get(name).variable.states.length);
    const measure = hasNumbers ? "log density of the evidence" : "log P(evidence)";
    const facts = [
      `${answer.exact ? "Exact" : "Approximate"}, by ${answer.backend}`,
      `${measure} = ${logEvidence}`,
    ];
    if (answer.utilities) facts.unshift(`Expected utility ${utilityText(answer.utilities.total)}`);
    if (best) {
      const probability =
        best.probability < 0.001 ? best.probability.toExponential(2) : percentage(best.probability);
      facts.push(`★ marks the best explanation, with probability ${probability}`);
    }
    return [...facts, ...answer.warnings].join(" · ");
  }
}

// A script that drives the page can wait for this count to rise.
export function countChange() {
  document.body.dataset.changes = Number(document.body.dataset.changes ?? 0) + 1;
}
