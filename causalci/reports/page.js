"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const canvas = byId("canvas");
const svg = canvas.querySelector("svg");
const rows = all("tr[data-edge]");
const ends = (row) => row.dataset.ends.split(" ");

// Selection: an edge shows its evidence, a variable its links, and nothing the guide.

function select(id) {
  const touching = rows.filter((row) => row.dataset.edge === id || ends(row).includes(id));
  const isNode = id.startsWith("node_");
  for (const item of all(".near, .chosen")) item.classList.remove("near", "chosen");
  for (const row of touching) {
    for (const part of [row.dataset.edge, ...ends(row)]) byId(part)?.classList.add("near");
    row.classList.toggle("chosen", !isNode);
  }
  byId(id)?.classList.add("near", "chosen");
  canvas.classList.toggle("focused", isNode);
  byId("variable").value = isNode ? id : "";
  byId("guide").hidden = id !== "";
  for (const card of all(".card")) card.hidden = card.id !== `about-${id}`;
  byId("neighbours").replaceChildren(...(isNode ? neighbours(touching) : []));
}

function neighbours(touching) {
  const heading = document.createElement("h3");
  heading.textContent = byId("variable").selectedOptions[0].textContent;
  const buttons = touching.map((row) => {
    const button = row.querySelector("button").cloneNode(true);
    button.addEventListener("click", () => select(row.dataset.edge));
    return button;
  });
  return [heading, ...(buttons.length ? buttons : ["No links."])];
}

function reveal(id) {
  select(id);
  if (svg) frame(all("#canvas .near"));
}

for (const row of rows) {
  row.addEventListener("click", () => {
    reveal(row.dataset.edge);
    byId("graph").scrollIntoView();
  });
}
byId("variable").addEventListener("change", (event) => reveal(event.target.value));
document.addEventListener("keydown", (event) => event.key === "Escape" && reveal(""));

// The view: zoom and pan by moving the SVG's viewBox.

const LARGEST_FIT = 1.6; // screen pixels a point, beyond which a small graph looks blown up
const view = svg?.viewBox.baseVal;
const whole = view && { x: view.x, y: view.y, width: view.width, height: view.height };
const toDrawing = (x, y) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM().inverse());

function show({ x, y, width, height }) {
  const w = Math.max(width, svg.clientWidth / LARGEST_FIT);
  const h = Math.max(height, svg.clientHeight / LARGEST_FIT);
  Object.assign(view, { x: x - (w - width) / 2, y: y - (h - height) / 2, width: w, height: h });
}

function frame(items) {
  if (!items.length || !canvas.classList.contains("large")) return show(whole);
  const boxes = items.map((item) => item.getBoundingClientRect());
  const side = (pick, name) => pick(...boxes.map((box) => box[name]));
  const low = toDrawing(side(Math.min, "left"), side(Math.min, "top"));
  const high = toDrawing(side(Math.max, "right"), side(Math.max, "bottom"));
  show({ x: low.x - 30, y: low.y - 30, width: high.x - low.x + 60, height: high.y - low.y + 60 });
}

function zoom(factor, at = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) {
  view.x = at.x - (at.x - view.x) / factor;
  view.y = at.y - (at.y - view.y) / factor;
  view.width /= factor;
  view.height /= factor;
}

function enableDrawing() {
  for (const path of all('#canvas [id^="edge_"] > path')) {
    const hit = path.cloneNode(); // a thin line is too hard to click
    hit.removeAttribute("stroke-dasharray");
    hit.classList.add("hit");
    path.before(hit);
  }
  for (const { dataset } of rows) byId(dataset.edge).dataset.grade = dataset.grade ?? "";
  canvas.classList.toggle("large", whole.height > 600 || whole.width > 1000);
  show(whole);

  let grip = null;
  let dragged = false;
  svg.addEventListener("pointerdown", (event) => {
    grip = { x: event.clientX, y: event.clientY, at: toDrawing(event.clientX, event.clientY) };
    dragged = false;
  });
  svg.addEventListener("pointermove", (event) => {
    if (!grip || !event.buttons) return;
    dragged ||= Math.hypot(event.clientX - grip.x, event.clientY - grip.y) > 4;
    if (!dragged) return;
    const now = toDrawing(event.clientX, event.clientY);
    view.x += grip.at.x - now.x;
    view.y += grip.at.y - now.y;
  });
  window.addEventListener("pointerup", () => (grip = null));
  svg.addEventListener("click", (event) => {
    if (!dragged) select(event.target.closest('[id^="edge_"], [id^="node_"]')?.id ?? "");
  });
  svg.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a bare wheel scrolls the page
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.15 : 1 / 1.15, toDrawing(event.clientX, event.clientY));
  });
  byId("zoom-in").addEventListener("click", () => zoom(1.4));
  byId("zoom-out").addEventListener("click", () => zoom(1 / 1.4));
  byId("zoom-fit").addEventListener("click", () => show(whole));
}

if (svg) enableDrawing();
