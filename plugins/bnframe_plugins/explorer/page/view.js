// Pans and zooms the board, by pointer, wheel, pinch and keyboard, and shows an overview of it.

import { $, isField, shape, withAttributes } from "./dom.js";

const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const MARGIN = 20; // pixels
const SCALES = { least: 0.005, readable: 0.6, reading: 0.85, fitted: 1.3, most: 4 };

export class View {
  x = 0;
  y = 0;
  scale = 1;
  #isFitted = false; // and so to be fitted again when the frame changes its size
  #size = [0, 0];
  #pointers = new Map(); // where each one that is down was last seen
  #window = shape("rect", { class: "window" }); // the part of the overview that is in sight

  constructor(frame, board) {
    Object.assign(this, { frame, board });
    frame.addEventListener("pointerdown", (event) => {
      if (event.button || event.target.closest("button, input, .arc")) return;
      frame.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, [event.clientX, event.clientY]);
    });
    frame.addEventListener("pointermove", (event) => this.#drag(event));
    for (const type of ["pointerup", "pointercancel"])
      frame.addEventListener(type, (event) => this.#pointers.delete(event.pointerId));
    frame.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), this.#inFrame(event.clientX, event.clientY));
    });
    frame.addEventListener("keydown", (event) => this.#press(event));
    frame.addEventListener("focusin", ({ target }) => {
      if (target !== frame && target.matches(":focus-visible")) this.reveal(target);
    });
    $("overview").onpointerdown = $("overview").onpointermove = (event) => {
      if (!event.buttons) return;
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
        $("overview").getScreenCTM().inverse(),
      );
      this.#centreOn([x, y], this.scale);
    };
    new ResizeObserver(() => this.resized()).observe(frame);
  }

  // Show the whole network if it can be read at that size, and otherwise the part around a card.
  open(card) {
    this.redraw();
    this.#size = this.#frameSize();
    if (!card) this.#centreOn([0, 0], 1);
    else if (this.#fittingScale() >= SCALES.readable) this.fit();
    else this.#centreOn(card.centre, SCALES.reading);
  }

  // Take note that the cards have changed. The view stays where it is.
  redraw() {
    this.extent = this.board.extent();
    const { left, top, right, bottom } = this.extent;
    const rectangles = [...this.board.cards.values()].map(
      ({ box, size }) => `M${box.left},${box.top}h${size[0]}v${size[1]}h${-size[0]}z`,
    );
    $("overview").setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
    $("overview").replaceChildren(shape("path", { d: rectangles.join("") }), this.#window);
    this.#isFitted = false;
    this.#apply();
  }

  // A view that was fitted is fitted again, as far as it can still be read. Any other stays as it is,
  // unless that would leave no card in sight.
  resized() {
    const [width, height] = this.#frameSize();
    const [oldWidth, oldHeight] = this.#size;
    if (!this.extent || (width === oldWidth && height === oldHeight)) return;
    this.#size = [width, height];
    if (this.#isFitted) {
      const least = Math.min(SCALES.readable, this.scale);
      this.fit();
      if (this.scale < least) this.zoom(least / this.scale);
      this.#isFitted = true;
      return;
    }
    const isInSight = ({ centre: [x, y] }) => {
      const [across, down] = [x * this.scale + this.x, y * this.scale + this.y];
      return across > 0 && across < width && down > 0 && down < height;
    };
    if ([...this.board.cards.values()].some(isInSight)) this.#apply();
    else this.pan((width - oldWidth) / 2, (height - oldHeight) / 2);
  }

  fit() {
    const { left, top, right, bottom } = this.extent;
    this.#centreOn([(left + right) / 2, (top + bottom) / 2], this.#fittingScale());
    this.#isFitted = true;
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.#isFitted = false;
    this.#apply();
  }

  zoom(factor, [x, y] = this.#frameSize().map((side) => side / 2)) {
    factor = Math.min(Math.max(this.scale * factor, SCALES.least), SCALES.most) / this.scale;
    this.scale *= factor;
    this.pan((x - this.x) * (1 - factor), (y - this.y) * (1 - factor));
  }

  // Bring an element into sight, at a size that can be read.
  reveal(element) {
    if (this.scale < SCALES.readable - 0.01) this.zoom(SCALES.reading / this.scale);
    const box = element.getBoundingClientRect();
    const frame = this.frame.getBoundingClientRect();
    const overview = $("overview").getBoundingClientRect();
    const isCovered = overview.width && box.right > overview.left && box.bottom > overview.top;
    const isInside =
      box.left >= frame.left &&
      box.right <= frame.right &&
      box.top >= frame.top &&
      box.bottom <= frame.bottom;
    if (isInside && !isCovered) return;
    // It goes to the middle or, if it is larger than the frame, has its start in sight.
    const shift = (start, end) =>
      Math.max((frame[start] + frame[end] - box[start] - box[end]) / 2, frame[start] - box[start]);
    this.pan(shift("left", "right"), shift("top", "bottom"));
  }

  // The point of the board that is under a pointer or, with none, in the middle of the frame.
  pointAt(event) {
    const [x, y] = event
      ? this.#inFrame(event.clientX, event.clientY)
      : this.#frameSize().map((side) => side / 2);
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  #frameSize() {
    return [this.frame.clientWidth, this.frame.clientHeight];
  }

  #inFrame(clientX, clientY) {
    const { left, top } = this.frame.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #fittingScale() {
    const { left, top, right, bottom } = this.extent;
    const [width, height] = this.#frameSize().map((side) => Math.max(side - 2 * MARGIN, 1));
    return Math.max(Math.min(width / (right - left), height / (bottom - top), SCALES.fitted), SCALES.least);
  }

  #centreOn([x, y], scale) {
    const [width, height] = this.#frameSize();
    Object.assign(this, { scale, x: width / 2 - x * scale, y: height / 2 - y * scale });
    this.pan(0, 0);
  }

  #apply() {
    this.board.node.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
    const [width, height] = this.#frameSize().map((side) => side / this.scale);
    const [x, y] = [-this.x / this.scale, -this.y / this.scale];
    withAttributes(this.#window, { x, y, width, height });
    this.board.setSight({ left: x, top: y, right: x + width, bottom: y + height });
    const { left, top, right, bottom } = this.extent ?? {};
    const isPartial = left < x || top < y || right > x + width || bottom > y + height;
    $("overview").classList.toggle("needed", isPartial && this.board.cards.size > 1);
  }

  // One pointer pans. With a second one down, the change in their distance zooms.
  #drag({ pointerId, clientX, clientY }) {
    const last = this.#pointers.get(pointerId);
    if (!last) return;
    const [, other] = [...this.#pointers].find(([id]) => id !== pointerId) ?? [];
    this.#pointers.set(pointerId, [clientX, clientY]);
    if (!other) return this.pan(clientX - last[0], clientY - last[1]);
    const distanceTo = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    this.zoom(distanceTo([clientX, clientY]) / distanceTo(last), this.#inFrame(...other));
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || isField(event.target))
      return;
    if (event.key in PAN_KEYS) this.pan(...PAN_KEYS[event.key].map((step) => 80 * step));
    else if (event.key === "+" || event.key === "=") this.zoom(1.25);
    else if (event.key === "-") this.zoom(0.8);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
