// Zooming, copying and printing. The page reads without this, and holds every word that it shows.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const NARROWEST_VIEW_NS = 100;
const NARROWEST_LABEL_PX = 24;
const TICK_SPACING_PX = 75;
const ZOOM_STEP = 1.6;
const PAN_STEP = 0.2;

/** @typedef {{ node: Element, startNs: number, lengthNs: number }} Slice */

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
function one(parent, selector) {
  const node = parent.querySelector(selector);
  if (!node) throw new Error(selector);
  return /** @type {HTMLElement} */ (node);
}

/**
 * @param {Element} node
 * @param {string} attribute
 */
function numbersOf(node, attribute) {
  return (node.getAttribute(attribute) || "").split(" ").map(Number);
}

/**
 * With as many decimals as it takes to show a difference of precisionNs.
 * @param {number} ns
 * @param {number} precisionNs
 */
function formatTime(ns, precisionNs) {
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(ns), 1)) / 3), 3);
  const unitNs = 1000 ** power;
  const decimals = Math.max(Math.ceil(Math.log10(unitNs / Math.max(precisionNs, 1)) - 1e-9), 0);

  return ns === 0 ? "0" : `${(ns / unitNs).toFixed(decimals)} ${["ns", "us", "ms", "s"][power]}`;
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
function svgNode(name, attributes) {
  const node = document.createElementNS(SVG, name);

  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, String(value));
  return node;
}

/** Times are nanoseconds from the start of the bubble. */
class Timeline {
  /** @param {Element} figure */
  constructor(figure) {
    this.tracks = one(figure, ".tracks");
    this.axis = one(figure, ".axis");
    this.readout = one(figure, "output");
    this.limits = numbersOf(figure, "data-limits");
    this.home = numbersOf(figure, "data-view");
    this.startNs = this.home[0];
    this.lengthNs = this.home[1];
    /** @type {Map<Element, Slice>} */
    this.slices = new Map();
    for (const node of figure.querySelectorAll("[data-ns]")) {
      const [startNs, lengthNs] = numbersOf(node, "data-ns");
      this.slices.set(node, { node, startNs, lengthNs });
    }
    /** @type {Record<string, () => void>} */
    this.actions = {
      in: () => this.zoom(ZOOM_STEP, 0.5),
      out: () => this.zoom(1 / ZOOM_STEP, 0.5),
      left: () => this.show(this.startNs - PAN_STEP * this.lengthNs, this.lengthNs),
      right: () => this.show(this.startNs + PAN_STEP * this.lengthNs, this.lengthNs),
      home: () => this.show(this.home[0], this.home[1]),
    };
    for (const button of figure.querySelectorAll("button"))
      button.addEventListener("click", this.actions[button.value]);
    this.tracks.addEventListener("keydown", (event) => this.onKey(event));
    this.tracks.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.tracks.addEventListener("pointerdown", (event) => this.onPress(event));
    this.tracks.addEventListener("pointerover", (event) => this.describe(event.target));
    new ResizeObserver(() => this.draw()).observe(this.tracks);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    /** @type {Record<string, string | undefined>} */
    const keys = {
      "+": "in", "=": "in", w: "in", "-": "out", s: "out",
      ArrowLeft: "left", a: "left", ArrowRight: "right", d: "right", 0: "home",
    };
    const action = keys[event.key];

    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.actions[action]();
  }

  /** @param {WheelEvent} event */
  onWheel(event) {
    // Someone who is only scrolling past is not caught. A pinch comes with ctrlKey.
    if (document.activeElement !== this.tracks && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();

    const box = this.axis.getBoundingClientRect();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.show(this.startNs + (event.deltaX * pixels * this.lengthNs) / box.width, this.lengthNs);
    else
      this.zoom(2 ** ((-event.deltaY * pixels) / 200), Math.max((event.clientX - box.left) / box.width, 0));
  }

  /** @param {PointerEvent} press */
  onPress(press) {
    if (press.button !== 0) return;

    const widthPx = this.axis.getBoundingClientRect().width;
    let lastX = press.clientX;
    this.tracks.setPointerCapture(press.pointerId);
    this.tracks.onpointermove = (move) => {
      this.show(this.startNs + ((lastX - move.clientX) * this.lengthNs) / widthPx, this.lengthNs);
      lastX = move.clientX;
    };
    this.tracks.onpointerup = this.tracks.onpointercancel = () => {
      this.tracks.onpointermove = null;
    };
  }

  /** @param {EventTarget | null} target */
  describe(target) {
    const slice = target instanceof SVGRectElement && target.parentElement && this.slices.get(target.parentElement);

    if (!slice) return;
    const precisionNs = slice.lengthNs / 100;
    const ends = [slice.startNs, slice.startNs + slice.lengthNs].map((ns) => formatTime(ns, precisionNs));
    this.readout.textContent =
      `${slice.node.textContent} \u00b7 ${formatTime(slice.lengthNs, precisionNs)} (${ends.join(" \u2192 ")})`;
  }

  /**
   * @param {number} factor
   * @param {number} anchor the share of the width that stays where it is
   */
  zoom(factor, anchor) {
    const lengthNs = Math.min(Math.max(this.lengthNs / factor, NARROWEST_VIEW_NS), this.limits[1]);

    this.show(this.startNs + anchor * (this.lengthNs - lengthNs), lengthNs);
  }

  /**
   * @param {number} startNs
   * @param {number} lengthNs
   */
  show(startNs, lengthNs) {
    this.startNs = Math.max(Math.min(startNs, this.limits[0] + this.limits[1] - lengthNs), this.limits[0]);
    this.lengthNs = lengthNs;
    this.draw();
  }

  /** @param {number} ns */
  shareOf(ns) {
    return (ns - this.startNs) / this.lengthNs;
  }

  draw() {
    const widthPx = this.axis.getBoundingClientRect().width;

    if (widthPx === 0) return;
    for (const { node, startNs, lengthNs } of this.slices.values()) {
      const left = Math.max(this.shareOf(startNs), 0);
      const right = Math.min(this.shareOf(startNs + lengthNs), 1);

      node.setAttribute("display", right < left ? "none" : "inline");
      if (right < left) continue;
      if (node instanceof SVGLineElement) {
        node.setAttribute("x1", `${100 * left}%`);
        node.setAttribute("x2", `${100 * left}%`);
      } else {
        node.setAttribute("x", `${100 * left}%`);
        node.setAttribute("width", `${100 * Math.max(right - left, 0.5 / widthPx)}%`);
        node.classList.toggle("tight", (right - left) * widthPx < NARROWEST_LABEL_PX);
      }
    }
    this.drawAxis(widthPx);
  }

  /** @param {number} widthPx */
  drawAxis(widthPx) {
    const leastNs = this.lengthNs * Math.min(TICK_SPACING_PX / widthPx, 0.2);
    const decadeNs = 10 ** Math.floor(Math.log10(leastNs));
    const stepNs = Math.max(decadeNs * ([1, 2, 5].find((times) => times * decadeNs >= leastNs) || 10), 1);

    this.axis.textContent = "";
    for (let tick = Math.ceil(this.startNs / stepNs); this.shareOf(tick * stepNs) < 1; tick++) {
      const x = `${100 * this.shareOf(tick * stepNs)}%`;
      const label = svgNode("text", { x, dx: 4, y: 14 });

      label.textContent = formatTime(tick * stepNs, stepNs);
      this.axis.append(svgNode("line", { x1: x, x2: x, y1: 4, y2: 20 }), label);
    }
  }
}

/** @param {HTMLButtonElement} button */
function makeCopier(button) {
  const label = button.textContent;
  const command = /** @type {Element} */ (button.previousElementSibling);

  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(command.textContent || "");
    } catch {
      // Plain HTTP has no clipboard API. If this fails too, the text is at least selected.
      getSelection()?.selectAllChildren(command);
      if (!document.execCommand("copy")) return;
    }
    button.textContent = button.dataset.done || "";
    setTimeout(() => (button.textContent = label), 2000);
  });
}

/** @param {string} hash */
function unfold(hash) {
  const target = document.getElementById(hash.slice(1));

  if (target instanceof HTMLDetailsElement) target.open = true;
}

function unfoldWhilePrinting() {
  /** @type {HTMLDetailsElement[]} */
  let folded = [];

  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details")].filter((each) => !each.open && !each.matches(".more"));
    for (const each of folded) each.open = true;
  });
  addEventListener("afterprint", () => {
    for (const each of folded) each.open = false;
  });
}

document.documentElement.classList.add("scripted");
for (const figure of document.querySelectorAll(".timeline")) new Timeline(figure);
for (const button of document.querySelectorAll("button")) if (button.dataset.done) makeCopier(button);
for (const link of document.querySelectorAll("a")) link.addEventListener("click", () => unfold(link.hash));
unfold(location.hash);
unfoldWhilePrinting();
