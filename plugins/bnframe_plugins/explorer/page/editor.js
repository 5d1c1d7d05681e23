// Sends edits to the server one at a time, and draws the network that comes back.

import { findingsOf, followEdit, renamesBetween, writeAddress } from "./address.js";
import { call, setVersion } from "./api.js";
import { $, element, isField, paragraph, showNotice, showProblem } from "./dom.js";
import { countChange } from "./explorer.js";
import { Form, kindOptions } from "./form.js";
import { Sketch } from "./sketch.js";

export class Editor {
  #queue = Promise.resolve();
  #waiting = 0; // requests in the queue
  #renames = []; // each old and new name, in the order in which they were given
  #released = Promise.resolve(); // kept once no pointer is down

  constructor({ board, view, explorer, setTarget }) {
    Object.assign(this, { board, view, explorer, setTarget });
    this.form = new Form(this);
    this.sketch = new Sketch(this);
    document.body.classList.add("editing");
    $("tools").hidden = $("editing").hidden = false;
    $("exploring").hidden = true;
    $("analysis").open = $("analysis").firstElementChild.hidden = false;
    $("new-kind").append(...kindOptions());
    $("add").onclick = () => this.addVariable(null);
    $("undo").onclick = () => this.#undo();
    $("arrange").onclick = async () => {
      if (await this.#send("arrange", () => ({ sizes: board.sizes() })))
        view.open(board.cardToStartAt(explorer.wanted));
    };
    $("redo").onclick = () => this.#send("redo");
    $("save").onclick = () => this.save();
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("pointerdown", () => this.#holdUntilRelease(), true);
    addEventListener("beforeunload", (event) => {
      if (this.#waiting || !this.network.editor.isSaved || this.form.unfinished().length)
        event.preventDefault();
    });
  }

  draw(network) {
    this.network = network;
    const { file, isSaved, canUndo, canRedo } = network.editor;
    const focused = document.activeElement.closest(".card");
    this.board.setVariables(network.variables);
    this.board.place(network.variables.map(({ centre }) => centre));
    this.sketch.draw();
    this.view.redraw();
    if (focused && !focused.isConnected) {
      const name =
        this.#renames.findLast(([old]) => old === focused.dataset.name)?.[1] ?? focused.dataset.name;
      (this.board.cards.get(name)?.heading ?? $("view")).focus({ preventScroll: true });
    }

    $("empty").hidden = network.variables.length > 0;
    $("undo").ariaDisabled = !canUndo;
    $("redo").ariaDisabled = !canRedo;
    $("save").hidden = !file;
    $("saved").value =
      `${file ?? "There is no file to save to, so use Download"}${isSaved ? "" : " (unsaved changes)"}`;
    $("saved").classList.toggle("unsaved", !isSaved);
    document.title = `${isSaved ? "" : "• "}${network.title} – bnframe`;
  }

  // Make an edit, and say whether it was made. `details` is called when the edit's turn comes, since
  // an earlier one may still rename what it is about.
  async edit(name, details) {
    return Boolean(await this.#send("edit", () => ({ edit: name, ...details() })));
  }

  // A function that gives the name which a variable has by then, however it is renamed meanwhile.
  track(name) {
    const first = this.#renames.length;
    return () =>
      this.#renames.slice(first).reduce((now, [old, renamed]) => (now === old ? renamed : now), name);
  }

  // Send what is in the field that has the focus. The promise is kept once all edits so far are made.
  finishTyping() {
    this.form.finishTyping();
    return this.#queue;
  }

  unfinishedLines() {
    return this.form.unfinished().map((name) => `The unfinished changes to ${name} are not in the file.`);
  }

  async delete(name) {
    const current = this.track(name);
    const reply = await this.#send("edit", () => ({ edit: "delete", name: current() }));
    if (reply) showNotice(`Deleted ${current()}. Undo brings it back.`, ...reply.remarks);
  }

  // Another tab has edited the network.
  async reload() {
    if (await this.#send("network"))
      showNotice("The network was changed in another tab. This page now shows it as it is.");
  }

  // What is typed before the new variable has a field is kept for that.
  async addVariable(centre) {
    const keys = [];
    const keep = (event) => {
      if (event.ctrlKey || event.metaKey || (event.key.length > 1 && event.key !== "Enter")) return;
      keys.push(event.key);
      event.preventDefault();
      event.stopPropagation();
    };
    addEventListener("keydown", keep, true);
    const details = () => ({ kind: $("new-kind").value, centre: centre ?? this.sketch.freePlace() });
    const isAdded = await this.edit("add_variable", details);
    removeEventListener("keydown", keep, true);
    if (!isAdded) return;
    this.setTarget(this.network.variables.at(-1).name);
    this.form.startName(keys);
  }

  async save(confirmed = "") {
    showNotice("Saving…");
    const { saving } = (await this.#send("save", () => ({ confirmed }))) ?? {};
    if (!saving) return;
    const { file } = this.network.editor;
    if (saving.isWritten) showNotice(`Saved ${file}.`, ...saving.losses, ...this.unfinishedLines());
    else if (await confirmSaving(file, saving)) await this.save(saving.receipt);
  }

  // Rows that are unfinished in the panel are the last thing that was done, and so go first.
  #undo() {
    if (!this.form.discardRows()) this.#send("undo");
  }

  #send(method, message = () => ({})) {
    this.#waiting += 1;
    this.#queue = this.#queue.then(() => this.#request(method, message)).finally(() => (this.#waiting -= 1));
    return this.#queue;
  }

  // The reply, or null after an error. The beliefs follow on their own, and hold up no further edit.
  async #request(method, message) {
    try {
      const reply = await call(method, message());
      await this.#released;
      showProblem(null);
      showNotice(...(reply.remarks ?? []));
      this.#show(reply).then(countChange);
      return reply;
    } catch (error) {
      if (error.isStale) this.reload();
      showNotice();
      showProblem(error);
      countChange();
      return null;
    }
  }

  async #show(network) {
    const before = this.network;
    const renames = renamesBetween(before, network);
    this.#renames.push(...renames);
    this.draw(network);
    if (network.version === before.version) return;
    setVersion(network.version);
    const state = followEdit(this.explorer.wanted, before, network);
    if (findingsOf(state).size < findingsOf(this.explorer.wanted).size)
      showNotice(...(network.remarks ?? []), "A finding no longer fits the network, and was cleared.");
    this.explorer.setNetwork(network);
    this.form.follow(renames, network);
    await this.explorer.restore(state);
    writeAddress(this.explorer.wanted, false);
  }

  // Leaving a field makes an edit. If that redrew the page under a pressed button, the click would be lost.
  #holdUntilRelease() {
    const control = new AbortController();
    this.#released = new Promise((resolve) => {
      for (const type of ["pointerup", "pointercancel", "pointermove", "keydown"]) {
        addEventListener(type, (event) => event.buttons || setTimeout(resolve), {
          capture: true,
          signal: control.signal,
        });
      }
    }).then(() => control.abort());
  }

  #press(event) {
    if ($("confirm").open) return;
    const key = event.key.toLowerCase();
    const isCommand = event.ctrlKey || event.metaKey;
    // A field undoes its own typing. Only those that make edits know when they have none.
    const { target } = event;
    const isTyping = isField(target) && !target.matches("select") && (!target.commit || target.dataset.typed);
    if (isCommand && key === "s") {
      this.form.finishTyping();
      this.save();
    } else if (isCommand && !isTyping && (key === "z" || key === "y")) {
      if (key === "y" || event.shiftKey) this.#send("redo");
      else this.#undo();
    } else if (key === "n" && !isCommand && !event.altKey && !event.repeat && !isField(event.target)) {
      this.addVariable(null);
    } else {
      return;
    }
    event.preventDefault();
  }
}

function confirmSaving(file, { conflict, losses }) {
  const parts = [];
  if (conflict)
    parts.push(paragraph("Saving replaces what is in it now. To keep both, cancel and use Download."));
  if (losses.length) {
    const items = losses.map((loss) => element("li", "", loss));
    parts.push(paragraph("The saved file will differ in these ways:"), element("ul", "", ...items));
  }
  $("confirm-title").textContent = conflict ? `${file} ${conflict}` : `Save ${file}?`;
  $("confirm-text").replaceChildren(...parts);
  $("confirm-yes").textContent = conflict ? "Replace it" : "Save anyway";
  $("confirm").returnValue = "";
  $("confirm").showModal();
  return new Promise((resolve) => ($("confirm").onclose = () => resolve($("confirm").returnValue === "yes")));
}
