// The map of a page. Roads are drawn on a canvas, each a little to the right, so that both directions show.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.getElementById("map");
const context = canvas.getContext("2d");
const chooser = document.getElementById("layer");
const details = document.getElementById("details");
const FLOW_COLOURS = ["#fcd28a", "#fb9b5f", "#e8575f", "#ad347c", "#641a80", "#1d1147"];
const GAIN_COLOURS = ["#f6c9b8", "#f2a488", "#e67a5f", "#d24b40", "#b40426", "#7a0019"];
const LOSS_COLOURS = ["#c5d6f2", "#a3bffa", "#7c9ff9", "#5977e3", "#3b4cc0", "#23308a"];
const SIDE_PX = 2;
const REACH_PX = 12;
const view = { x: 0, y: 0, scale: 1 }; // the centre in metres, and pixels for each metre
const overlay = { draw() {}, click: () => false }; // a page's own script may draw on the map, and take a click
let selected = -1;
let isDue = false;

function toScreen(x, y) {
  return [canvas.clientWidth / 2 + (x - view.x) * view.scale, canvas.clientHeight / 2 - (y - view.y) * view.scale];
}

function pointsOf(road) {
  const line = data.lines[road];
  const east = line[line.length - 2] - line[0];
  const north = line[line.length - 1] - line[1];
  const side = Math.min(SIDE_PX * 2, SIDE_PX * view.scale * 5) / (Math.hypot(east, north) || 1);
  const points = [];
  for (let at = 0; at < line.length; at += 2) {
    const [x, y] = toScreen(line[at], line[at + 1]);
    points.push([x + north * side, y + east * side]);
  }
  return points;
}

function middleOf(road) {
  const points = pointsOf(road);
  const before = points[Math.floor(points.length / 2) - 1];
  const after = points[Math.floor(points.length / 2)];
  return [(before[0] + after[0]) / 2, (before[1] + after[1]) / 2];
}

function stroke(roads, colour, width) {
  context.beginPath();
  for (const road of roads) {
    pointsOf(road).forEach(([x, y], at) => (at ? context.lineTo(x, y) : context.moveTo(x, y)));
  }
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke();
}

// Sort a layer's roads into classes of size, which grow as squares do.
function classesOf(layer) {
  const values = layer.fields[0][1];
  const sizes = values.map(Math.abs).filter(Boolean).sort((a, b) => a - b);
  const most = sizes[Math.floor(0.995 * (sizes.length - 1))] || 1;
  const palettes = layer.is_a_change ? [[-1, LOSS_COLOURS], [1, GAIN_COLOURS]] : [[1, FLOW_COLOURS]];
  const steps = FLOW_COLOURS.length;
  const classes = [];
  for (let step = 0; step < steps; step++) {
    const from = Math.floor(most * (step / steps) ** 2) + 1;
    const to = step + 1 < steps ? Math.floor(most * ((step + 1) / steps) ** 2) : Infinity;
    for (const [sign, colours] of from <= to ? palettes : []) {
      const roads = [...values.keys()].filter((road) => sign * values[road] >= from && sign * values[road] <= to);
      classes.push({ roads, colour: colours[step], width: 0.8 + 0.55 * step, from: sign * from });
    }
  }
  return classes;
}

function draw() {
  isDue = false;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineCap = "round";
  stroke(data.lines.keys(), data.layers.length ? "#ddd" : "#bbb", 0.7);
  for (const each of data.layers[chooser.value]?.classes ?? []) stroke(each.roads, each.colour, each.width);
  if (selected >= 0) stroke([selected], "#00b0f0", 6);
  for (const marker of data.markers) {
    context.beginPath();
    context.arc(...middleOf(marker.road), data.markers.length > 200 && view.scale < 0.2 ? 2.5 : 4.5, 0, 2 * Math.PI);
    context.fillStyle = data.colours[marker.kind];
    context.fill();
  }
  overlay.draw();
  const metres = 10 ** Math.floor(Math.log10(200 / view.scale));
  context.fillStyle = "#222";
  context.fillRect(12, canvas.clientHeight - 14, metres * view.scale, 2);
  context.fillText(`${metres} m`, 12, canvas.clientHeight - 20);
}

function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

function showLayer() {
  const layer = data.layers[chooser.value];
  layer.classes ??= classesOf(layer);
  const keys = [...layer.classes].sort((a, b) => a.from - b.from).map((each) => [`from ${each.from}`, each.colour, "▬"]);
  const dots = Object.entries(data.colours).map((each) => [...each, "●"]);
  showKey("legend", `${layer.fields[0][0]}: `, [...keys, ...dots]);
  select(selected);
}

function showKey(id, opening, keys) {
  const legend = document.getElementById(id);
  legend.replaceChildren(opening);
  for (const [name, colour, sign] of keys) {
    const swatch = Object.assign(document.createElement("b"), { textContent: sign });
    swatch.style.color = colour;
    legend.appendChild(document.createElement("span")).append(swatch, ` ${name}`);
    legend.append(" ");
  }
}

function select(road) {
  selected = road;
  if (road >= 0) {
    const figures = data.layers[chooser.value]?.fields.map(([name, values]) => `${name}: ${values[road]}`) ?? [];
    const notes = data.markers.filter((marker) => marker.road === road).flatMap((marker) => marker.lines);
    details.textContent = [`Edge ${data.ids[road]}`, ...figures, ...notes].join("\n");
  }
  redraw();
}

function distanceTo(points, x, y) {
  let least = Infinity;
  for (let at = 1; at < points.length; at++) {
    const [startX, startY] = points[at - 1];
    const alongX = points[at][0] - startX;
    const alongY = points[at][1] - startY;
    const share = ((x - startX) * alongX + (y - startY) * alongY) / (alongX ** 2 + alongY ** 2 || 1);
    const within = Math.min(Math.max(share, 0), 1);
    least = Math.min(least, Math.hypot(startX + within * alongX - x, startY + within * alongY - y));
  }
  return least;
}

function roadAt(x, y) {
  let nearest = -1;
  let least = REACH_PX;
  for (const road of data.lines.keys()) {
    const distance = distanceTo(pointsOf(road), x, y);
    if (distance < least) [nearest, least] = [road, distance];
  }
  return nearest;
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  view.x += ((x - canvas.clientWidth / 2) / view.scale) * (1 - 1 / factor);
  view.y -= ((y - canvas.clientHeight / 2) / view.scale) * (1 - 1 / factor);
  view.scale *= factor;
  redraw();
}

// Bring some points into view, with a margin of so many metres.
function showAll(points, margin) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]).sort((a, b) => a - b));
  const [width, height] = [xs, ys].map((values) => values.at(-1) - values[0] + 2 * margin);
  view.x = (xs[0] + xs.at(-1)) / 2;
  view.y = (ys[0] + ys.at(-1)) / 2;
  view.scale = 0.95 * Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
  redraw();
}

let dragged = null; // pixels since the button went down
canvas.onpointerdown = (event) => {
  dragged = { x: event.clientX, y: event.clientY, far: 0 };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  if (!dragged) return;
  const east = event.clientX - dragged.x;
  const south = event.clientY - dragged.y;
  view.x -= east / view.scale;
  view.y += south / view.scale;
  dragged = { x: event.clientX, y: event.clientY, far: dragged.far + Math.hypot(east, south) };
  redraw();
};
canvas.onpointerup = (event) => {
  const { offsetX: x, offsetY: y } = event;
  if (dragged && dragged.far < 4 && !overlay.click(x, y)) select(roadAt(x, y));
  dragged = null;
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX, event.offsetY);
};
document.getElementById("in").onclick = () => zoom(2);
document.getElementById("out").onclick = () => zoom(0.5);
document.getElementById("find").onchange = (event) => {
  const road = data.ids.indexOf(event.target.value.trim());
  if (road < 0) details.textContent = "The map has no such edge.";
  else [view.x, view.y, view.scale] = [data.lines[road][0], data.lines[road][1], Math.max(view.scale, 0.6)];
  select(road);
};
data.layers.forEach((layer, number) => chooser.add(new Option(layer.name, number)));
chooser.onchange = showLayer;
window.onresize = redraw;
showAll(data.lines.flatMap((line) => [line.slice(0, 2), line.slice(-2)]), 0.5);
chooser.hidden = !data.layers.length;
if (data.layers.length) showLayer();
