// Pan and zoom, by mouse, touch and keys, of the SVG in a stage.

const LARGEST = 3, SMALLEST = 0.1, EDGE = 24, STEP = 80, DRAG = 5;
const MOVES = { ArrowLeft: [STEP, 0], ArrowRight: [-STEP, 0], ArrowUp: [0, STEP], ArrowDown: [0, -STEP] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };

export class Camera {
  #stage;
  #x = 0;
  #y = 0;
  #scale = 1;
  #pointers = new Map();
  #travelled = 0;

  constructor(stage) {
    this.#stage = stage;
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
      if (target !== stage && target.matches(":focus-visible")) this.reveal(target);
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

  move(right, down) {
    this.#x += right;
    this.#y += down;
    if (this.#svg) this.#svg.style.transform = `translate(${this.#x}px, ${this.#y}px) scale(${this.#scale})`;
  }

  /** Shows it all. If that takes a scale below `least`, it shows what is around `centre`. */
  fit(least = 0, centre = null) {
    if (!this.#svg) return;
    this.#scale = Math.max(least, this.#fitting);
    this.move(0, 0);
    const [stage, whole, part] = [this.#stage, this.#svg, centre ?? this.#svg].map((each) => each.getBoundingClientRect());
    const shift = (start, size) => {
      const centring = (box) => stage[start] + stage[size] / 2 - box[start] - box[size] / 2;
      const spare = Math.max(0, whole[size] - stage[size]) / 2;
      return Math.min(Math.max(centring(part), centring(whole) - spare), centring(whole) + spare);
    };
    this.move(shift("x", "width"), shift("y", "height"));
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

  get #fitting() {
    const { width, height } = this.#svg.viewBox.baseVal;
    return Math.min(1.15, this.#stage.clientWidth / width, this.#stage.clientHeight / height);
  }

  /** The point of the window stays where it is. */
  #zoom(factor, x, y) {
    if (!this.#svg) return;
    const scale = Math.min(LARGEST, Math.max(Math.min(SMALLEST, this.#fitting), this.#scale * factor));
    const { left, top } = this.#svg.getBoundingClientRect(), growth = scale / this.#scale - 1;
    this.#scale = scale;
    this.move((left - x) * growth, (top - y) * growth);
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
