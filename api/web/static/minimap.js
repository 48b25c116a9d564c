// The whole lineage picture in small, with a frame around the part in view. Pointing at it moves there.

import { frameOf } from "./labels.js";

const outline = ({ left, top, width, height }) => `M${left} ${top}h${width}v${height}h${-width}z`;

export class Minimap {
  #map;
  #stage;

  constructor(map, stage, camera) {
    this.#map = map;
    this.#stage = stage;
    map.setAttribute("viewBox", "0 0 1 1");
    stage.addEventListener("moved", () => this.#frame());
    map.addEventListener("pointerdown", ({ pointerId }) => map.setPointerCapture(pointerId));
    for (const type of ["pointerdown", "pointermove"]) {
      map.addEventListener(type, ({ pointerId, clientX, clientY }) => {
        const { x, y, width, height } = map.getBoundingClientRect();
        if (map.hasPointerCapture(pointerId)) camera.centre((clientX - x) / width, (clientY - y) / height);
      });
    }
  }

  /** The root and a traced path stand out. */
  draw() {
    const boxes = [...this.#stage.querySelectorAll("[data-box]")], [plain, lit] = this.#map.children;
    plain.setAttribute("d", boxes.map(frameOf).map(outline).join(""));
    lit.setAttribute("d", boxes.filter((box, place) => !place || box.dataset.light).map(frameOf).map(outline).join(""));
  }

  #frame() {
    const [seen, whole] = [this.#stage, this.#stage.firstElementChild].map((each) => each.getBoundingClientRect());
    for (const [start, size] of [["x", "width"], ["y", "height"]]) {
      const [from, to] = [seen[start], seen[start] + seen[size]].map((at) => Math.min(1, Math.max(0, (at - whole[start]) / whole[size])));
      this.#map.lastElementChild.setAttribute(start, from || 0);
      this.#map.lastElementChild.setAttribute(size, to - from || 0);
    }
  }
}
