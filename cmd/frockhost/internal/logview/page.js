// Only the rows in sight are in the document, and a log's text goes only into text nodes.
"use strict";

const ROW = 24; // pixels, as in the style sheet
const INSET = 8; // pixels between a track's edge and the axis
const LABEL = 76; // pixels that a bar's time may need
const $ = (id) => document.getElementById(id);
const { rows, length, gaps = [], totals } = JSON.parse($("chart").textContent);
const tree = $("tree");
const whole = Math.max(length, 1);

let view = { from: 0, width: whole }; // the part of the axis in sight
let listed = []; // the rows that the filter and the folds leave
let parents = new Set(); // the rows that the filter leaves something below
let selected;
let picked = false; // whether the user made the selection, which no filter then takes away

// A filter starts with nothing folded, so that its matches show. The usual folds return after it.
let usualFolds = new Set();
let folds = usualFolds;

const ancestors = [];
rows.forEach((row, index) => {
  Object.assign(row, { index, parent: ancestors[row.depth - 1] });
  ancestors[row.depth] = row;
  // A call starts folded unless there is more below it than hooks that changed nothing.
  if (["tool", "speculation"].includes(row.category)) folds.add(row);
  if (row.category !== "hook" || row.tone) folds.delete(row.parent);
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

const isUnfinished = (row) => row.tone === "cut";
const filterWords = () => $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);

function matches(row, words, show) {
  if (show && !(show === "problems" ? row.problem : row.category === show)) return false;
  if (!words.length) return true;
  row.text ??= [row.category, row.label, row.status, ...(row.details ?? []).map((d) => d.text)].join("\n").toLowerCase();
  return words.every((word) => row.text.includes(word));
}

// refilter applies the controls. The selection stays if the user made it or if it matches, and is
// otherwise the first match.
function refilter() {
  const words = filterWords();
  const show = $("show").value;
  for (const row of rows) row.matches = matches(row, words, show);
  const found = rows.filter((row) => row.matches);
  $("count").textContent = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
  const row = picked || selected?.matches ? selected : found[0];
  folds = words.length || show ? new Set() : usualFolds;
  for (let above = row?.parent; above; above = above.parent) folds.delete(above);
  list(row);
}

// list selects a row, and lists it with the matches and, for context, the rows above them.
function list(toSelect) {
  const wanted = (row) => row.matches || row === toSelect;
  parents = new Set();
  for (const row of rows) {
    row.hidden = row.parent && (row.parent.hidden || folds.has(row.parent));
    for (let above = row.parent; wanted(row) && above && !parents.has(above); above = above.parent) parents.add(above);
  }
  listed = rows.filter((row) => (wanted(row) || parents.has(row)) && !row.hidden);
  styled($("rows"), { height: listed.length * ROW });
  select(toSelect);
}

const isOpen = (row) => parents.has(row) && !folds.has(row);

function toggleFold(row) {
  if (!parents.has(row)) return;
  if (!folds.delete(row)) folds.add(row);
  list(row);
}

function select(row) {
  if (row) {
    const top = listed.indexOf(row) * ROW;
    tree.scrollTop = clamp(tree.scrollTop, top + ROW - tree.clientHeight, top);
  }
  if (!row || row !== selected) {
    $("details").replaceChildren(...(row ? describe(row) : ["Nothing matches."]));
    $("details").scrollTop = 0;
  }
  selected = row;
  draw();
}

function pick(row) {
  picked = Boolean(row);
  select(row);
}

function describe(row) {
  const facts = [entry("Began (UTC)", new Date(row.start / 1e3).toISOString().replace("T", " ").slice(0, -1))];
  if (row.end > row.start) facts.push(entry("Took", (isUnfinished(row) ? "At least " : "") + duration(row.end - row.start)));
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
  if (parents.has(row)) node.ariaExpanded = isOpen(row);
  return node;
}

function drawBar(row, x, width) {
  const [left, right] = [row.from, row.to].map((time) => clamp(x(time), -40, width + 40) + INSET);
  if (row.end === row.start) return [styled(element("div", "bar moment"), { left })];
  if (right < 0 || left > width + INSET) return [];
  const bar = styled(element("div", "bar"), { left, width: Math.max(right - left, 2) });
  const time = (isUnfinished(row) ? "≥ " : "") + duration(row.end - row.start);
  const label = (place, at) => styled(element("span", `took ${place}`, time), { left: at });
  if (right + LABEL < width + 2 * INSET) return [bar, label("after", right + 2)];
  if (left > LABEL) return [bar, label("before", left)];
  return [bar, label("within", Math.min(right, width + INSET) - INSET)];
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
const move = (by) => pick(listed[clamp(listed.indexOf(selected) + by, 0, listed.length - 1)]);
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
    else if (isOpen(selected)) toggleFold(selected);
    else pick(selected?.parent ?? selected);
  },
  ArrowRight(event) {
    if (event.shiftKey) pan(0.2);
    else if (isOpen(selected)) move(1);
    else toggleFold(selected);
  },
  Enter: zoomToRow,
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => look(0, whole),
  "/": () => $("filter").select(),
};

// focusNeeds reports whether the element that has the focus has its own use for a key.
function focusNeeds({ target, key }) {
  if (target.matches("input")) return true;
  if (target.matches("button")) return key === "Enter";
  return target.matches("select, aside") && key.length > 1; // these move with the arrows and the like
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key) || focusNeeds(event)) return;
  event.preventDefault();
  keys[event.key](event);
};
tree.onmousedown = (event) => {
  const row = rows[event.target.closest(".row")?.id.slice("row".length)];
  if (!row) return;
  event.preventDefault(); // the row is about to be drawn anew, and would take the focus with it
  tree.focus();
  pick(row);
  if (event.target.matches(".fold")) toggleFold(row);
  else if (event.detail === 2) zoomToRow();
};
tree.onmousemove = (event) => {
  if (event.buttons === 1) pan(-event.movementX / $("axis").clientWidth);
};
tree.addEventListener("wheel", (event) => {
  const axis = $("axis").getBoundingClientRect();
  if (event.ctrlKey || event.metaKey) zoom(2 ** clamp(event.deltaY / 100, -1, 1), clamp((event.clientX - axis.left) / axis.width, 0, 1));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / axis.width);
  else return;
  event.preventDefault();
}, { passive: false });
tree.onscroll = window.onresize = draw;
$("filter").oninput = refilter;
$("filter").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing) tree.focus();
};
$("in").onclick = keys["+"];
$("out").onclick = keys["-"];
$("fit").onclick = keys[0];
$("focus").onclick = zoomToRow;

// A control that was used with the mouse hands the focus back to the rows, so that every shortcut
// works next. One that was reached with the keyboard keeps it.
const toolbar = document.querySelector("nav");
let byMouse = false;
toolbar.onpointerdown = toolbar.onkeydown = (event) => {
  byMouse = event.type === "pointerdown";
};
toolbar.onclick = (event) => {
  if (byMouse && event.target.matches("button")) tree.focus();
};
$("show").onchange = () => {
  refilter();
  if (byMouse) tree.focus();
};

// The page's entry in the browser's history keeps what the user has done, for Back and for a reload.
// The controls have autocomplete off, or the browser would refill them without telling the script.
window.onbeforeunload = () => {
  const indexes = (set) => [...set].map((row) => row.index);
  history.replaceState({
    events: totals.events, filter: $("filter").value, show: $("show").value, selected: selected?.index, picked,
    usualFolds: indexes(usualFolds), folds: indexes(folds), view, scrollTop: tree.scrollTop,
  }, "");
};

function restore(saved) {
  if (saved?.events !== totals.events) { // there is nothing saved, or the file has been written anew
    refilter();
    return;
  }
  const rowsAt = (indexes) => indexes.map((index) => rows[index]);
  $("filter").value = saved.filter;
  $("show").value = saved.show;
  usualFolds = new Set(rowsAt(saved.usualFolds));
  refilter();
  for (const row of rowsAt(saved.folds)) folds.add(row);
  picked = saved.picked;
  list(rows[saved.selected]);
  tree.scrollTop = saved.scrollTop;
  look(saved.view.from, saved.view.width);
}

const count = (category) => rows.filter((row) => row.category === category).length;
const figures = [
  ["Active time", duration(length)], ["Events", totals.events], ["Model calls", count("model")], ["Tokens", totals.tokens],
  ["Tool calls", count("tool")], ["Sub-agents", totals.agents],
  ["Problems", rows.filter((row) => row.problem).length],
  ["Speculation", totals.hits + totals.misses + totals.wasted &&
    `${totals.hits} hit, ${totals.misses} missed, ${totals.wasted} wasted, ${duration(totals.saved)} saved`],
];
$("totals").append(...figures.filter(([, value]) => value).map(([name, value]) => entry(name, value.toLocaleString("en"))));
$("show").append(...[...new Set(rows.map((row) => row.category))].sort().map((category) => new Option(category)));
$("axis").classList.toggle("with-gaps", gaps.length > 0);
restore(history.state);
tree.focus({ focusVisible: false });
