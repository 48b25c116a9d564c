// Pan and zoom, by mouse, touch and keys, of the picture in a stage.
//
// Below the scale DETAILED, the picture has the class `far`, and labels stand in for its boxes. Their
// text is not scaled, so the two axes need not be scaled alike: each shrinks only until it fits the
// stage, and never so far that a label has no room for a name.

const LARGEST = 3, COMFORTABLE = 1.15, DETAILED = 0.9, EDGE = 12, STEP = 80, DRAG = 5;
const LEAST_LABEL = { width: 72, height: 13 };
const MOVES = { ArrowLeft: [STEP, 0], ArrowRight: [-STEP, 0], ArrowUp: [0, STEP], ArrowDown: [0, -STEP] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };

export class Camera {
  #stage;
  #cover;
  #x = 0;
  #y = 0;
  #scales = [1, 1];
  #legible = [0, 0];
  #margin = 0;
  #pointers = new Map();
  #travelled = 0;

  /** `cover` lies over the lower right corner of the stage. */
  constructor(stage, cover) {
    this.#stage = stage;
    this.#cover = cover;
    new ResizeObserver(() => this.move(0, 0)).observe(stage);
    stage.classList.add("movable");
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    stage.addEventListener("dragstart", (event) => event.preventDefault());
    stage.addEventListener("pointerdown", (event) => this.#press(event));
    addEventListener("pointermove", (event) => this.#drag(event));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => this.#release(event));
    stage.addEventListener("click", (event) => {
      if (event.detail && this.#travelled > DRAG) event.preventDefault();
    }, { capture: true });
    stage.addEventListener("keydown", (event) => {
      if (!(event.ctrlKey || event.metaKey || event.altKey) && this.obey(event.key)) event.preventDefault();
    });
    stage.addEventListener("focusin", ({ target }) => {
      if (target === stage || !target.matches(".picture > svg :focus-visible")) return;
      if (this.isFar) this.view = { ...this.view, scales: [1, 1] }; // A label does not show the focus.
      this.reveal(target);
    });
  }

  /** Whether the key means something. */
  obey(key) {
    const { x, y, width, height } = this.#stage.getBoundingClientRect();
    if (key in MOVES) this.move(...MOVES[key]);
    else if (key in ZOOMS) this.#zoom(ZOOMS[key], x + width / 2, y + height / 2);
    else if (key === "0") this.fit();
    else return false;
    return true;
  }

  /** The position and the scales, to come back to. */
  get view() {
    return { x: this.#x, y: this.#y, scales: this.#scales };
  }

  set view({ x, y, scales }) {
    [this.#x, this.#y, this.#scales] = [x, y, scales];
    this.move(0, 0);
  }

  get isFar() {
    return Math.min(...this.#scales) < DETAILED;
  }

  /** To be called for each new picture. It keeps the view, if that is legible. */
  attach() {
    this.#svg?.setAttribute("preserveAspectRatio", "none");
    const frames = [...this.#stage.querySelectorAll("[data-box] > rect:first-child")];
    this.#legible = Object.entries(LEAST_LABEL).map(([size, least]) => least / Math.min(...frames.map((each) => each[size].baseVal.value)));
    this.#scales = this.#scales.map((scale, axis) => Math.max(scale, this.#legible[axis]));
    this.move(0, 0);
  }

  move(right, down) {
    if (!this.#svg) return;
    this.#x += right;
    this.#y += down;
    const picture = this.#svg.parentElement, [width, height] = this.#size.map((length, axis) => `${length * this.#scales[axis]}px`);
    Object.assign(picture.style, { width, height, translate: `${this.#x}px ${this.#y}px` });
    picture.classList.toggle("far", this.isFar);
    this.#stage.dispatchEvent(new Event("moved"));
  }

  /** Puts a point, given in fractions of the picture, in the middle of the stage. */
  centre(across, down) {
    if (!this.#svg) return;
    const { width, height } = this.#svg.getBoundingClientRect(), { clientWidth, clientHeight } = this.#stage;
    this.move(clientWidth / 2 - across * width - this.#x, clientHeight / 2 - down * height - this.#y);
  }

  /** Shows it all. If names would not be legible then, it shows what is around `centre`, or the root. */
  fit(centre = this.#stage.querySelector("[data-box] a")) {
    if (!this.#svg) return;
    const cover = this.#cover.getBoundingClientRect();
    const isCovered = (box) => box.right > cover.left && box.bottom > cover.top;
    this.#fitBeside(0, centre);
    const boxes = [...this.#stage.querySelectorAll("[data-box]")].map((each) => each.getBoundingClientRect());
    const hasRoom = this.#fitting(cover.width)[0] >= this.#legible[0];
    if (cover.width && hasRoom && boxes.some(isCovered)) this.#fitBeside(cover.width, centre);
  }

  /** Moves no further than it takes. What is too large comes to fill the stage. */
  reveal(...elements) {
    const stage = this.#stage.getBoundingClientRect(), boxes = elements.map((each) => each.getBoundingClientRect());
    const shift = (start, end) => [
      0,
      stage[start] + EDGE - Math.min(...boxes.map((box) => box[start])),
      stage[end] - EDGE - Math.max(...boxes.map((box) => box[end])),
    ].sort((one, other) => one - other)[1];
    if (boxes.length) this.move(shift("left", "right"), shift("top", "bottom"));
  }

  get #svg() {
    return this.#stage.querySelector("svg");
  }

  get #size() {
    const { width, height } = this.#svg.viewBox.baseVal;
    return [width, height];
  }

  /** The scale at which each axis fits, with a margin at the right. */
  #fitting(margin) {
    return [this.#stage.clientWidth - margin, this.#stage.clientHeight].map((room, axis) => room / this.#size[axis]);
  }

  #scalesAt(level) {
    return this.#fitting(this.#margin).map((fitting, axis) => Math.max(level, this.#legible[axis], Math.min(fitting, DETAILED)));
  }

  #fitBeside(margin, centre) {
    this.#margin = margin;
    this.#scales = this.#scalesAt(Math.min(COMFORTABLE, ...this.#fitting(margin)));
    this.move(0, 0);
    const [stage, whole, part] = [this.#stage, this.#svg, centre ?? this.#svg].map((each) => each.getBoundingClientRect());
    stage.width -= margin;
    const shift = (start, size) => {
      const centring = (box) => stage[start] + stage[size] / 2 - box[start] - box[size] / 2;
      const spare = Math.max(0, whole[size] - stage[size]) / 2;
      return Math.min(Math.max(centring(part), centring(whole) - spare), centring(whole) + spare);
    };
    this.move(shift("x", "width"), shift("y", "height"));
  }

  /** The point of the window stays where it is. */
  #zoom(factor, x, y) {
    if (!this.#svg) return;
    const { left, top } = this.#svg.getBoundingClientRect(), before = this.#scales;
    const scales = this.#scalesAt(Math.min(LARGEST, Math.min(...before) * factor));
    this.#scales = scales.map((scale, axis) => (factor < 1 ? Math.min(scale, before[axis]) : scale));
    const [wider, taller] = this.#scales.map((scale, axis) => scale / before[axis] - 1);
    this.move((left - x) * wider, (top - y) * taller);
  }

  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 30 : 1, [across, along] = [event.deltaX * unit, event.deltaY * unit];
    if (Math.abs(across) > Math.abs(along)) return this.move(-across, 0);
    const pace = event.ctrlKey ? 0.01 : 0.002; // A trackpad's pinch comes with that key.
    this.#zoom(Math.exp(Math.max(-0.3, Math.min(0.3, -along * pace))), event.clientX, event.clientY);
  }

  #press(event) {
    if (event.button) return;
    if (!this.#pointers.size) this.#travelled = 0;
    this.#pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  }

  #drag({ pointerId, clientX: x, clientY: y }) {
    const last = this.#pointers.get(pointerId);
    if (!last) return;
    const other = [...this.#pointers.values()].find((each) => each !== last);
    this.#pointers.set(pointerId, { x, y });
    this.#travelled += Math.hypot(x - last.x, y - last.y);
    this.#stage.classList.toggle("dragged", this.#travelled > DRAG);
    this.move((x - last.x) / this.#pointers.size, (y - last.y) / this.#pointers.size);
    if (!other) return;
    const spread = (point) => Math.max(1, Math.hypot(point.x - other.x, point.y - other.y));
    this.#zoom(spread({ x, y }) / spread(last), (x + other.x) / 2, (y + other.y) / 2);
  }

  #release({ pointerId }) {
    this.#pointers.delete(pointerId);
    this.#stage.classList.remove("dragged");
  }
}
