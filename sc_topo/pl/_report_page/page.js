// Users' text enters the page only as text nodes, and never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const SIGNIFICANT = 0.05, DOMINATED = 0.5;

// ---- The tree and its state. Children come before their parents, and the root is last.

const nodes = data.nodes, root = nodes.at(-1);
for (const node of nodes) {
  const sides = (node.sides = node.sides.map((index) => nodes[index]));
  node.leaves = sides.length ? sides.flatMap((side) => side.leaves) : [node];
  node.typed = "";
  for (const side of sides) side.parent = node;
  if (!sides.length) continue;
  node.color = node.leaves.reduce((a, b) => (b.n_cells > a.n_cells ? b : a)).color;
  node.counts = sides[0].counts.map((count, sample) => count + sides[1].counts[sample]);
}
const splits = nodes.filter((node) => node.sides.length).reverse();
let chosen = root, unsaved = false;

const isTip = (node) => node.folded || !node.sides.length;
const tipsOf = (node) => (isTip(node) ? [node] : node.sides.flatMap(tipsOf));
const nameOf = (node) => node.typed || node.name;
const isChanged = (node) => node.pval_adj != null && node.pval_adj < SIGNIFICANT;
const direction = (node) => (node.log2_fold_change > 0 ? "up" : "down");

function titleOf(node) {
  if (node.typed || node.label != null) return node.typed || node.label;
  if (node.name || node === root) return node.name || "All cells";
  return node.leaves.length > 3 ? `${node.leaves.length} clusters` : node.leaves.map(titleOf).join(" + ");
}

function choose(node) {
  chosen = node;
  byId("name").value = nameOf(node);
  draw();
}

function toggle(node) {
  node.folded = !node.folded && node.sides.length > 0;
  draw();
}

function showGroups(count) {
  splits.forEach((node, rank) => (node.folded = rank >= count - 1));
  choose(tipsOf(root).find((tip) => chosen.leaves.every((leaf) => tip.leaves.includes(leaf))) ?? chosen);
}

// ---- Text and elements

const whole = (value) => value.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.001 ? 3 : 1)}%`;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const times = (node) => `${(2 ** Math.abs(node.log2_fold_change)).toFixed(1)}×`;
const shorten = (text, most) => (text.length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...content);
  return element;
}
const html = (tag, attributes, ...content) => fill(document.createElement(tag), attributes, content);
const svg = (tag, attributes, ...content) =>
  fill(document.createElementNS(byId("tree").namespaceURI, tag), attributes, content);
const row = (...cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, cell)));

// ---- The tree panel

function drawTree() {
  const tree = byId("tree"), tips = tipsOf(root), { clientWidth, clientHeight } = tree.parentNode;
  const stepsBelow = (node) => (node.steps = isTip(node) ? 0 : 1 + Math.max(...node.sides.map(stepsBelow)));
  const steps = stepsBelow(root), rowHeight = Math.min(44, Math.max(22, (clientHeight - 12) / tips.length));
  const step = Math.min(90, Math.max(14, (0.36 * clientWidth) / steps)), edge = 20 + steps * step;
  const lines = [], marks = [];
  tips.forEach((tip, rank) => (tip.y = 4 + (rank + 0.5) * rowHeight));

  (function place(node, beneathChosen) {
    node.x = edge - node.steps * step;
    if (!isTip(node)) {
      const inside = beneathChosen || (node === chosen && node !== root);
      for (const side of node.sides) place(side, inside);
      node.y = (node.sides[0].y + node.sides[1].y) / 2;
      for (const side of node.sides) {
        lines.push(svg("path", { d: `M${node.x} ${node.y}V${side.y}H${side.x}`, class: inside ? "chosen" : "" }));
      }
    }
    marks.push(drawNode(node));
  })(root, false);

  const hadFocus = tree.contains(document.activeElement);
  tree.replaceChildren(...lines, ...marks);
  const texts = [...tree.querySelectorAll("text")].map((text) => text.getBBox());
  const left = Math.min(0, ...texts.map((box) => box.x - 4));
  const width = Math.max(clientWidth, ...texts.map((box) => box.x + box.width + 4 - left));
  const height = 8 + tips.length * rowHeight;
  fill(tree, { width, height, viewBox: `${left} 0 ${width} ${height}` }, []);
  if (hadFocus) tree.querySelector("[aria-current]").focus();
  byId("groups").value = byId("group-count").value = tips.length;
}

function drawNode(node) {
  const group = svg(
    "g",
    { class: "node", transform: `translate(${node.x} ${node.y})`, tabindex: 0, role: "button", "data-node": node.node },
    svg("title", {}, `${titleOf(node)}: ${counted(node.n_cells, "cell")}`),
    svg("rect", { class: "target", x: -10, y: -10, width: isTip(node) ? "100%" : 20, height: 20, rx: 6 }),
  );
  if (node === chosen) group.setAttribute("aria-current", "true");
  if (node.sides.length) group.setAttribute("aria-expanded", !node.folded);
  if (isTip(node)) {
    const shape = node.folded ? "-8,0 7,-8 7,8" : "-6,-6 6,-6 6,6 -6,6";
    group.append(svg("polygon", { class: "mark", points: shape, fill: node.color }), tipText(node));
  } else {
    group.append(svg("circle", { class: `mark ${isChanged(node) ? direction(node) : ""}`, r: 5, fill: "white" }));
    if (nameOf(node)) group.append(svg("text", { class: "branch-name", x: -7, y: -9 }, shorten(nameOf(node), 24)));
  }
  group.onclick = () => (node === chosen ? toggle(node) : choose(node));
  group.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    group.onclick();
  };
  return group;
}

function tipText(node) {
  const part = (style, text) => svg("tspan", { class: style, dx: 9 }, text);
  const parts = [part("title", shorten(titleOf(node), 36)), part("faint", counted(node.n_cells, "cell"))];
  if (isChanged(node)) parts.push(part(direction(node), `${direction(node) === "up" ? "▲" : "▼"} ${times(node)}`));
  if (node.dominance > DOMINATED) parts.push(part("faint", `◆ ${shorten(node.top_sample, 16)}`));
  parts.push(part("faint genes", node.markers.slice(0, 3).map(([gene]) => shorten(gene, 16)).join(", ")));
  return svg("text", { x: 5 }, ...parts);
}

// ---- The map of cells

let onMap = []; // each tip, with where its cells were last drawn

function drawMap() {
  if (!data.basis) return;
  const canvas = byId("map"), { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  if (!canvas.width || !canvas.height) return;

  const framed = (byId("zoom").checked ? chosen : root).leaves;
  const [across, up] = ["xs", "ys"].map((axis) => extent(coordinates(framed, axis)));
  const scale = 0.92 * Math.min(width / across.span, height / up.span);
  const lit = new Set(tipsOf(chosen));
  onMap = tipsOf(root).map((tip) => ({
    tip,
    xs: coordinates(tip.leaves, "xs").map((x) => width / 2 + (x - across.middle) * scale),
    ys: coordinates(tip.leaves, "ys").map((y) => height / 2 - (y - up.middle) * scale),
  }));
  // The chosen cells go on top, and among them the small groups.
  onMap.sort((a, b) => lit.has(a.tip) - lit.has(b.tip) || b.xs.length - a.xs.length);
  const pen = canvas.getContext("2d"), image = pen.createImageData(canvas.width, canvas.height);
  for (const { tip, xs, ys } of onMap) paint(image, xs, ys, lit.has(tip) ? tip.color : "#dde1e6");
  pen.putImageData(image, 0, 0);
  pen.scale(devicePixelRatio, devicePixelRatio);
  drawLabels(pen, onMap.filter(({ tip, xs }) => lit.has(tip) && xs.length));
}

// Setting pixels is several times faster than drawing a shape for each cell.
function paint({ data: bytes, width, height }, xs, ys, color) {
  const pixels = new Uint32Array(bytes.buffer), ratio = devicePixelRatio;
  const [ink] = new Uint32Array(Uint8Array.from(`${color}ff`.match(/\w\w/g), (hex) => parseInt(hex, 16)).buffer);
  const size = Math.round(ratio * Math.min(4, Math.max(1.5, 200 / Math.sqrt(data.n_drawn))));
  for (let cell = 0; cell < xs.length; cell++) {
    const left = Math.round(ratio * xs[cell] - size / 2), top = Math.round(ratio * ys[cell] - size / 2);
    if (left < 0 || top < 0 || left + size > width || top + size > height) continue;
    for (let y = top; y < top + size; y++) pixels.fill(ink, y * width + left, y * width + left + size);
  }
}

function drawLabels(pen, groups) {
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", lineJoin: "round" });
  Object.assign(pen, { fillStyle: "#1d2530", strokeStyle: "white", lineWidth: 3 });
  const labelled = [];
  for (const { tip, xs, ys } of groups) {
    const text = shorten(titleOf(tip), 24), half = pen.measureText(text).width / 2;
    const x = median(xs), y = median(ys) + 4;
    if (labelled.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 13)) continue;
    labelled.push({ x, y, half });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }
}

const coordinates = (leaves, axis) => [].concat(...leaves.map((leaf) => leaf[axis]));
const median = (values) => Float32Array.from(values).sort()[values.length >> 1];

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  return { middle: (low + high) / 2, span: Math.max(high - low, 1) };
}

function tipAt({ offsetX, offsetY }) {
  let found = null, nearest = 12 ** 2;
  for (const { tip, xs, ys } of onMap) {
    xs.forEach((x, cell) => {
      const distance = (x - offsetX) ** 2 + (ys[cell] - offsetY) ** 2;
      if (distance <= nearest) [found, nearest] = [tip, distance];
    });
  }
  return found;
}

// ---- The chosen node

function factsOf(node) {
  const facts = [["Cells", whole(node.n_cells), `${percent(node.n_cells / root.n_cells)} of all`]];
  if (node.support != null) {
    facts.push(["Support", node.support.toFixed(2), "The chance that cells from its two branches are of different types."]);
  }
  if (node.stability != null) {
    facts.push(["Stability", node.stability.toFixed(2), "1 if the same cells come together again in every resample."]);
  }
  if (node.top_sample != null) {
    facts.push(["Dominance", `${node.dominance.toFixed(2)} (${node.top_sample})`, "0 if samples mix evenly, 1 if one has it all."]);
  }
  if (node.pval_adj != null) {
    const [baseline, other] = data.conditions, more = direction(node) === "up" ? "more" : "less";
    const verdict = `Adjusted p = ${node.pval_adj.toPrecision(2)}${isChanged(node) ? "" : ", not significant"}.`;
    facts.push(["Abundance", `${times(node)} ${more} in ${other} than in ${baseline}`, verdict]);
  }
  return facts;
}

function sampleRows(node) {
  const shares = node.counts.map((count, sample) => count / root.counts[sample]);
  const largest = Math.max(...shares) || 1;
  return data.samples.flatMap(([name, condition], sample) => {
    const bar = html("div", { class: "share", style: `width: ${(100 * shares[sample]) / largest}%` });
    const line = row(name, whole(node.counts[sample]), percent(shares[sample]), bar);
    const opens = condition != null && condition !== data.samples[sample - 1]?.[1];
    return opens ? [html("tr", {}, html("th", { colspan: 4 }, condition)), line] : [line];
  });
}

function drawDetails() {
  const node = chosen, isNumber = node.label != null && /^[\d,+]+$/.test(titleOf(node));
  byId("heading").textContent = isNumber ? `Cluster ${titleOf(node)}` : titleOf(node);
  byId("fold").hidden = !node.sides.length;
  byId("fold").textContent = node.folded ? "Unfold" : "Fold";
  byId("facts").replaceChildren(
    ...factsOf(node).flatMap(([term, value, hint]) => [
      html("dt", {}, term),
      html("dd", {}, value, html("span", { class: "hint" }, hint)),
    ]),
  );
  byId("markers-part").hidden = !node.markers.length;
  const sister = node.parent?.sides.find((side) => side !== node);
  byId("markers-note").textContent = sister && `Higher here than in the sister branch: ${titleOf(sister)}.`;
  byId("markers").replaceChildren(
    ...node.markers.map(([gene, change, here, there]) => row(gene, change?.toFixed(1) ?? "", percent(here), percent(there))),
  );
  byId("samples-part").hidden = !data.samples.length;
  byId("samples").replaceChildren(...sampleRows(node));
}

// ---- Names

function drawStatus() {
  const typed = nodes.filter((node) => node.typed);
  const twice = root.leaves.find(
    (leaf) => leaf.typed && root.leaves.some((other) => other !== leaf && titleOf(other) === leaf.typed),
  );
  const notice = twice ? `Clusters that share a name, such as “${twice.typed}”, will become one. ` : "";
  byId("save").disabled = !typed.length;
  byId("status").textContent = typed.length
    ? `${notice}${counted(typed.length, "new name")}, ${unsaved ? "not saved yet" : "saved in your downloads"}.`
    : "Name the nodes, then save the names and send that file back.";
}

function saveNames() {
  const lines = nodes
    .filter((node) => node.typed)
    .map((node) => `${node.node},"${node.typed.replaceAll('"', '""')}",${node.n_cells}\n`);
  // The byte order mark tells a spreadsheet that the file is UTF-8.
  const file = new Blob(["\ufeffnode,name,n_cells\n", ...lines], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: data.names_file }).click();
  unsaved = false;
  drawStatus();
}

// ---- Start

function draw() {
  drawTree();
  drawMap();
  drawDetails();
  drawStatus();
}

byId("summary").textContent = `${counted(root.n_cells, "cell")} in ${counted(root.leaves.length, "cluster")}`;
byId("map-panel").hidden = !data.basis;
byId("map-note").textContent =
  `${data.basis}. Click a cell to choose its group.` +
  (data.n_drawn < root.n_cells ? ` ${whole(data.n_drawn)} cells are drawn; large clusters are thinned.` : "");
if (nodes.some((node) => node.dominance != null)) {
  const [baseline, other] = data.conditions;
  const change = other ? `▲ red, ▼ blue: more or less abundant in ${other} than in ${baseline} (adjusted p < ${SIGNIFICANT}). ` : "";
  Object.assign(byId("key"), { hidden: false, textContent: `${change}◆ mostly from one sample.` });
}
byId("groups").max = root.leaves.length;
byId("groups").oninput = (event) => showGroups(event.target.valueAsNumber);
byId("fold").onclick = () => toggle(chosen);
byId("zoom").onchange = drawMap;
byId("map").onmousemove = (event) => (event.target.title = titleOf(tipAt(event) ?? root));
byId("map").onclick = (event) => {
  choose(tipAt(event) ?? root);
  byId("tree").querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
};
byId("name").oninput = (event) => {
  const text = event.target.value.trim();
  chosen.typed = text === chosen.name ? "" : text;
  unsaved = nodes.some((node) => node.typed);
  draw();
};
byId("save").onclick = saveNames;
window.onresize = draw;
window.onbeforeunload = (event) => (unsaved ? event.preventDefault() : undefined);
showGroups(Math.min(root.leaves.length, 60));
