// Sends edits to the server one at a time, and draws the network that comes back.

import { followEdit, writeAddress } from "./address.js";
import { call, setVersion } from "./api.js";
import { $, element, isField, paragraph, showNotice, showProblem } from "./dom.js";
import { countChange } from "./explorer.js";
import { Form, kindOptions } from "./form.js";
import { Sketch } from "./sketch.js";

export class Editor {
  #queue = Promise.resolve();
  #waiting = 0; // requests in the queue
  #released = Promise.resolve(); // kept once no pointer is down

  constructor({ board, view, explorer, setTarget }) {
    Object.assign(this, { board, view, explorer, setTarget });
    this.form = new Form(this);
    this.sketch = new Sketch(this);
    document.body.classList.add("editing");
    $("tools").hidden = $("editing").hidden = false;
    $("exploring").hidden = true;
    $("new-kind").append(...kindOptions());
    $("add").onclick = () => this.addVariable(null);
    $("undo").onclick = () => this.#send("undo");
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
    const place = [...this.board.cards.values()].findIndex(({ node }) => node === focused);
    this.board.setVariables(network.variables);
    this.board.place(network.variables.map(({ centre }) => centre));
    this.sketch.draw();
    this.view.redraw();
    if (focused && !focused.isConnected)
      ([...this.board.cards.values()][place]?.heading ?? $("view")).focus({ preventScroll: true });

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

  // A promise that is kept once the edits so far have been made.
  settled() {
    return this.#queue;
  }

  // Another tab has edited the network.
  async reload() {
    if (await this.#send("network"))
      showNotice("The network was changed in another tab. This page now shows it as it is.");
  }

  async addVariable(centre) {
    const details = () => ({ kind: $("new-kind").value, centre: centre ?? this.sketch.freePlace() });
    if (!(await this.edit("add_variable", details))) return;
    this.setTarget(this.network.variables.at(-1).name);
    this.form.focusName();
  }

  async save(confirmed = "") {
    showNotice("Saving…");
    const { saving } = (await this.#send("save", () => ({ confirmed }))) ?? {};
    if (!saving) return;
    const unfinished = this.form
      .unfinished()
      .map((name) => `The unfinished changes to ${name} are not in the file.`);
    const { file } = this.network.editor;
    if (saving.isWritten) showNotice(`Saved ${file}.`, ...saving.losses, ...unfinished);
    else if (await confirmSaving(file, saving)) await this.save(saving.receipt);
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
    this.draw(network);
    if (network.version === before.version) return;
    setVersion(network.version);
    const state = followEdit(this.explorer.wanted, before, network);
    this.explorer.setNetwork(network);
    this.form.follow(before, network);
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
    const isTyping = isField(event.target) && event.target.dataset.typed;
    if (isCommand && key === "s") {
      this.form.finishTyping();
      this.save();
    } else if (isCommand && !isTyping && (key === "z" || key === "y")) {
      this.#send(key === "y" || event.shiftKey ? "redo" : "undo");
    } else if (key === "n" && !isCommand && !event.altKey && !isField(event.target)) {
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
