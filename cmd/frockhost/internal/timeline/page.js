// Only the rows in sight are in the document, and a log's text goes only into text nodes.
"use strict";

const ROW = 24; // pixels, as in the style sheet
const INSET = 8; // pixels between a track's edge and the axis
const $ = (id) => document.getElementById(id);
const { rows, length, gaps = [], totals } = JSON.parse($("chart").textContent);
const tree = $("tree");
const whole = Math.max(length, 1);

let view = { from: 0, width: whole }; // the part of the axis in sight
let listed = []; // the rows that the filter and the folds leave
let selected;

const ancestors = [];
rows.forEach((row, index) => {
  Object.assign(row, { index, parent: ancestors[row.depth - 1], folds: rows[index + 1]?.depth > row.depth });
  ancestors[row.depth] = row;
  // A call starts folded unless there is more below it than hooks that changed nothing.
  row.folded = row.folds && ["tool", "speculation"].includes(row.category);
  if (row.parent && (row.category !== "hook" || row.tone)) row.parent.folded = false;
});

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function styled(node, pixels) {
  for (const [name, value] of Object.entries(pixels)) node.style[name] = `${value}px`;
  return node;
}

const clamp = (n, low, high) => Math.max(low, Math.min(n, high));
const entry = (name, value) => element("div", "", element("dt", "", name), element("dd", "", value));

function duration(micros, digits = 3) {
  const units = [[864e8, "d"], [36e8, "h"], [6e7, "min"], [1e6, "s"], [1e3, "ms"]];
  const [size, unit] = units.find(([size]) => micros >= size) ?? [1, "µs"];
  return `${Number((micros / size).toPrecision(digits))} ${unit}`;
}

const isProblem = (row) => row.tone === "bad" || row.status === "cut off";

function matches(row, words, show) {
  if (show && !(show === "problems" ? isProblem(row) : row.category === show)) return false;
  if (!words.length) return true;
  row.text ??= [row.category, row.label, row.status, ...(row.details ?? []).map((d) => d.text)].join("\n").toLowerCase();
  return words.every((word) => row.text.includes(word));
}

// list keeps the rows that match and, for context, those above them.
function list() {
  const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const kept = new Set();
  for (const row of rows) {
    row.matches = matches(row, words, $("show").value);
    row.hidden = row.parent && (row.parent.hidden || row.parent.folded);
    for (let r = row; row.matches && r && !kept.has(r); r = r.parent) kept.add(r);
  }
  listed = rows.filter((row) => kept.has(row) && !row.hidden);
  $("count").textContent = `${rows.filter((row) => row.matches).length} of ${rows.length} rows`;
  styled($("rows"), { height: listed.length * ROW });
  select(listed.includes(selected) ? selected : listed.find((row) => row.matches) ?? listed[0]);
}

function refilter() {
  for (const row of rows) row.folded = false;
  selected = undefined;
  list();
}

function fold(row, folded) {
  row.folded = folded;
  list();
}

function select(row) {
  selected = row;
  if (row) {
    const top = listed.indexOf(row) * ROW;
    tree.scrollTop = clamp(tree.scrollTop, top + ROW - tree.clientHeight, top);
  }
  $("details").replaceChildren(...(row ? describe(row) : ["Nothing matches."]));
  draw();
}

function describe(row) {
  const facts = [entry("Began (UTC)", new Date(row.start / 1e3).toISOString().replace("T", " ").slice(0, -1))];
  if (row.end > row.start) facts.push(entry("Took", duration(row.end - row.start)));
  if (row.status) facts.push(entry("Status", row.status));
  const details = (row.details ?? []).map((d) => entry(d.name, d.text));
  return [element("small", "", row.category), element("h2", "", row.label), element("dl", "", ...facts, ...details)];
}

function draw() {
  const width = $("axis").clientWidth;
  const x = (time) => ((time - view.from) / view.width) * width;
  const first = Math.max(0, Math.floor(tree.scrollTop / ROW) - 4);
  const inSight = listed.slice(first, first + Math.ceil(tree.clientHeight / ROW) + 8);
  $("rows").replaceChildren(...inSight.map((row, i) => styled(drawRow(row, x, width), { top: (first + i) * ROW })));
  $("axis").replaceChildren(...drawAxis(x, width));
  tree.setAttribute("aria-activedescendant", inSight.includes(selected) ? `row${selected.index}` : "");
}

function drawRow(row, x, width) {
  const args = row.details?.find((d) => d.name === "Arguments")?.text.slice(0, 80) ?? "";
  const name = element("div", "name", element("span", "fold"), element("span", "dot"),
    element("span", "label", row.label), element("span", "args", args), element("span", "status", row.status ?? ""));
  styled(name, { paddingLeft: 12 + Math.min(row.depth, 14) * 12 });
  const track = element("div", "track", ...drawBar(row, x, width));
  const node = element("div", `row ${row.category} ${row.tone ?? ""} ${row.matches ? "" : "context"}`, name, track);
  Object.assign(node, { id: `row${row.index}`, role: "treeitem", ariaLevel: row.depth + 1, ariaSelected: row === selected });
  if (row.folds) node.ariaExpanded = !row.folded;
  return node;
}

function drawBar(row, x, width) {
  const [left, right] = [row.from, row.to].map((time) => clamp(x(time), -40, width + 40) + INSET);
  if (row.end === row.start) return [styled(element("div", "bar moment"), { left })];
  const bar = styled(element("div", "bar"), { left, width: Math.max(right - left, 2) });
  const took = element("span", "took", duration(row.end - row.start));
  if (right > 0 && right < width - 40) return [bar, styled(took, { left: right + 2 })];
  if (left > 64 && left <= width + INSET) return [bar, styled(took, { left: left - 64 })];
  return [bar];
}

function drawAxis(x, width) {
  const least = (view.width * 90) / Math.max(width, 90);
  const unit = [36e8, 6e7].find((size) => least >= size) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => n >= least);
  const marks = [];
  for (let n = Math.ceil(view.from / step); x(n * step) < width - 30; n++) {
    const digits = Math.max(3, String(n).length + 1);
    marks.push(styled(element("div", "tick", n ? duration(n * step, digits) : "0"), { left: x(n * step) }));
  }
  let free = 0; // gaps that would overlap show on zooming in
  for (const gap of gaps) {
    const left = x(gap.at);
    if (left < free || left > width) continue;
    marks.push(styled(element("div", "gap", `idle ${duration(gap.length)}`), { left }));
    free = left + 90;
  }
  return marks;
}

function look(from, width) {
  width = clamp(width, Math.min(20, whole), whole);
  view = { from: clamp(from, 0, whole - width), width };
  draw();
}

// zoom keeps in place the time at a fraction of the view, by default the selected row's.
function zoom(factor, at = selected ? clamp(((selected.from + selected.to) / 2 - view.from) / view.width, 0, 1) : 0.5) {
  look(view.from + view.width * at * (1 - factor), view.width * factor);
}

function zoomToRow() {
  if (!selected) return;
  const width = Math.max((selected.to - selected.from) * 1.2, 20);
  look((selected.from + selected.to - width) / 2, width);
}

const pan = (fraction) => look(view.from + view.width * fraction, view.width);
const move = (by) => select(listed[clamp(listed.indexOf(selected) + by, 0, listed.length - 1)]);
const screenful = () => Math.floor(tree.clientHeight / ROW);

const keys = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  PageDown: () => move(screenful()),
  PageUp: () => move(-screenful()),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  ArrowLeft(event) {
    if (event.shiftKey) pan(-0.2);
    else if (selected?.folds && !selected.folded) fold(selected, true);
    else select(selected?.parent ?? selected);
  },
  ArrowRight(event) {
    if (event.shiftKey) pan(0.2);
    else if (selected?.folded) fold(selected, false);
    else if (selected?.folds) move(1);
  },
  Enter: zoomToRow,
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => look(0, whole),
  "/": () => $("filter").select(),
};

tree.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key](event);
};
tree.onmousedown = (event) => {
  const row = rows[event.target.closest(".row")?.id.slice("row".length)];
  if (!row) return;
  event.preventDefault(); // the row is about to be drawn anew, and would take the focus with it
  tree.focus();
  select(row);
  if (event.target.matches(".fold")) fold(row, row.folds && !row.folded);
  else if (event.detail === 2) zoomToRow();
};
tree.onmousemove = (event) => event.buttons === 1 && pan(-event.movementX / $("axis").clientWidth);
tree.addEventListener("wheel", (event) => {
  const axis = $("axis").getBoundingClientRect();
  if (event.ctrlKey || event.metaKey) zoom(2 ** clamp(event.deltaY / 100, -1, 1), clamp((event.clientX - axis.left) / axis.width, 0, 1));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / axis.width);
  else return;
  event.preventDefault();
}, { passive: false });
tree.onscroll = window.onresize = draw;
$("filter").oninput = $("show").onchange = refilter;
$("filter").onkeydown = (event) => event.key === "Enter" && tree.focus();
$("in").onclick = keys["+"];
$("out").onclick = keys["-"];
$("fit").onclick = keys[0];
$("focus").onclick = zoomToRow;

const count = (category) => rows.filter((row) => row.category === category).length;
const figures = [
  ["Active time", duration(length)], ["Events", totals.events], ["Model calls", count("model")], ["Tokens", totals.tokens],
  ["Tool calls", count("tool")], ["Sub-agents", count("agent")],
  ["Problems", rows.filter((row) => isProblem(row) && !(row.category === "note" && row.parent?.tone === "bad")).length],
  ["Speculation", totals.hits + totals.misses + totals.wasted &&
    `${totals.hits} hit, ${totals.misses} missed, ${totals.wasted} wasted, ${duration(totals.saved)} saved`],
];
$("totals").append(...figures.filter(([, value]) => value).map(([name, value]) => entry(name, value.toLocaleString("en"))));
$("show").append(...[...new Set(rows.map((row) => row.category))].sort().map((category) => new Option(category)));
list();
tree.focus({ focusVisible: false });
