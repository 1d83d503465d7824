// The map of a page. Each road is drawn towards its kerb, so that both directions of a street show.
// Drawing a city takes longer than a frame. So it is drawn on a sheet, which is only moved while the user pans or zooms.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = byId("map");
const context = canvas.getContext("2d");
const chooser = byId("layer");
const details = byId("details");
const FLOW_COLOURS = ["#fcd28a", "#fb9b5f", "#e8575f", "#ad347c", "#641a80", "#1d1147"];
const GAIN_COLOURS = ["#f6c9b8", "#f2a488", "#e67a5f", "#d24b40", "#b40426", "#7a0019"];
const LOSS_COLOURS = ["#c5d6f2", "#a3bffa", "#7c9ff9", "#5977e3", "#3b4cc0", "#23308a"];
const REACH_PX = 12;
const MARGIN_PX = 200; // of the sheet, around the map
const AT_REST_MS = 150;
const ARROW_PX = 36; // a road that is so long gets an arrow
const view = { x: 0, y: 0, scale: 1 }; // the centre in metres, and pixels for each metre
const size = { width: canvas.clientWidth, height: canvas.clientHeight };
const sheet = { canvas: document.createElement("canvas"), view: null };
const overlay = { draw() {}, forget() {}, click: () => false }; // a page's own script may draw on the map, and take a click
const everyRoad = [...data.lines.keys()];
const boxes = data.lines.map(boxOf);
const [bands, dots] = [true, false].map((wanted) => data.markers.filter((marker) => marker.is_a_band === wanted));
let selected = -1;
let sought = [];
let isDue = false;
let resting = 0;

// Geometry

function boxOf(line) {
  const [xs, ys] = [0, 1].map((axis) => line.filter((_, at) => at % 2 === axis));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

function toScreen(x, y) {
  return [size.width / 2 + (x - view.x) * view.scale, size.height / 2 - (y - view.y) * view.scale];
}

function isNear(road, x, y, east, north) {
  const box = boxes[road];
  return box[0] < x + east && box[2] > x - east && box[1] < y + north && box[3] > y - north;
}

// The points of a road on the screen, if it is drawn so many pixels wide.
function pointsOf(road, width = 3) {
  const line = data.lines[road];
  const side = data.kerb * (width / 2 + Math.min(0.3 + 1.5 * view.scale, 2.5));
  const points = [];
  for (let at = 0; at < line.length; at += 2) {
    const [before, after] = [Math.max(at - 2, 0), Math.min(at + 2, line.length - 2)];
    const [east, north] = [line[after] - line[before], line[after + 1] - line[before + 1]];
    const shift = side / (Math.sqrt(east * east + north * north) || 1);
    const point = toScreen(line[at], line[at + 1]);
    point[0] += north * shift;
    point[1] += east * shift;
    points.push(point);
  }
  return points;
}

// The middle of some points, and their direction there.
function halfWay(points) {
  const steps = points.slice(1).map(([x, y], at) => Math.hypot(x - points[at][0], y - points[at][1]));
  const length = steps.reduce((a, b) => a + b);
  let [at, left] = [0, length / 2];
  while (at + 1 < steps.length && left > steps[at]) left -= steps[at++];
  const [east, south] = [0, 1].map((axis) => (points[at + 1][axis] - points[at][axis]) / (steps[at] || 1));
  return [points[at][0] + east * left, points[at][1] + south * left, east, south];
}

const middleOf = (road) => halfWay(pointsOf(road)).slice(0, 2);
const placeOf = (marker) => (marker.is_at_its_end ? toScreen(...data.lines[marker.road].slice(-2)) : middleOf(marker.road));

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

// The one of some things that is nearest to a click, if any is within reach.
function nearest(things, distanceOf) {
  const distances = things.map(distanceOf);
  const least = distances.reduce((a, b) => Math.min(a, b), REACH_PX);
  return things[distances.indexOf(least)];
}

function roadAt(x, y) {
  const reach = (2 * REACH_PX) / view.scale;
  const [east, north] = [view.x + (x - size.width / 2) / view.scale, view.y - (y - size.height / 2) / view.scale];
  const roads = everyRoad.filter((road) => isNear(road, east, north, reach, reach));
  return nearest(roads, (road) => distanceTo(pointsOf(road), x, y)) ?? -1;
}

// Drawing

function stroke(pen, roads, colour, width, hasArrows = false) {
  const [east, north] = [size.width, size.height].map((pixels) => (pixels / 2 + MARGIN_PX) / view.scale);
  const [lines, arrows] = [new Path2D(), new Path2D()];
  for (const road of roads) {
    if (!isNear(road, view.x, view.y, east, north)) continue;
    const points = pointsOf(road, Math.min(width, 4));
    points.forEach(([x, y], at) => (at ? lines.lineTo(x, y) : lines.moveTo(x, y)));
    const box = boxes[road];
    if (!hasArrows || (box[2] - box[0] + box[3] - box[1]) * view.scale < ARROW_PX) continue;
    const [x, y, ahead, down] = halfWay(points);
    const barb = data.kerb * (width / 2 + 4);
    arrows.moveTo(x + 6 * ahead, y + 6 * down);
    arrows.lineTo(x - 4 * ahead - barb * down, y - 4 * down + barb * ahead);
    arrows.lineTo(x - 4 * ahead, y - 4 * down);
  }
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: width, lineCap: width > 2 ? "round" : "butt" });
  pen.stroke(lines);
  pen.fill(arrows);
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
      const roads = everyRoad.filter((road) => sign * values[road] >= from && sign * values[road] <= to);
      const ends = [from, to].map((end) => (sign * end).toLocaleString("en", { signDisplay: layer.is_a_change ? "always" : "auto" }));
      const name = to === Infinity ? `${ends[0]} and beyond` : [...new Set(ends)].join(" to ");
      if (roads.length) classes.push({ roads, colour: colours[step], width: 0.8 + 0.55 * step, from: sign * from, name });
    }
  }
  return classes;
}

function cleared(target, margin) {
  const [width, height] = [size.width, size.height].map((pixels) => Math.round((pixels + 2 * margin) * devicePixelRatio));
  if (target.width !== width || target.height !== height) Object.assign(target, { width, height });
  const pen = target.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, margin * devicePixelRatio, margin * devicePixelRatio);
  pen.fillStyle = "#fff";
  pen.fillRect(-margin, -margin, size.width + 2 * margin, size.height + 2 * margin);
  return pen;
}

function drawSheet() {
  const pen = cleared(sheet.canvas, MARGIN_PX);
  for (const [kind, { colour }] of Object.entries(data.kinds)) {
    stroke(pen, bands.filter((marker) => marker.kind === kind).map((marker) => marker.road), colour, 13);
  }
  stroke(pen, everyRoad, data.layers.length ? "#d4d4d4" : "#aaa", 0.7, !data.layers.length && !data.overlay);
  for (const each of data.layers[chooser.value]?.classes ?? []) stroke(pen, each.roads, each.colour, each.width, true);
  const radius = dots.length > 200 && view.scale < 0.2 ? 2.5 : 5;
  for (const marker of dots) {
    pen.beginPath();
    pen.arc(...placeOf(marker), marker.is_at_its_end ? radius + 2 : radius, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: data.kinds[marker.kind].colour, strokeStyle: "#fff", lineWidth: radius / 4 }).fill();
    pen.stroke();
  }
  overlay.draw(pen);
  sheet.view = { ...view };
}

function draw() {
  isDue = false;
  if (!sheet.view) drawSheet();
  cleared(canvas, 0);
  const factor = view.scale / sheet.view.scale;
  const [x, y] = toScreen(sheet.view.x, sheet.view.y);
  const [width, height] = [sheet.canvas.width, sheet.canvas.height].map((pixels) => (factor * pixels) / devicePixelRatio);
  const whole = (pixels) => Math.round(pixels * devicePixelRatio) / devicePixelRatio;
  context.drawImage(sheet.canvas, whole(x - width / 2), whole(y - height / 2), width, height);
  stroke(context, sought, "#00b0f066", 9);
  if (selected >= 0) stroke(context, [selected], "#00b0f0", 5, true);
  const metres = 10 ** Math.floor(Math.log10(200 / view.scale));
  context.fillStyle = "#222";
  context.fillRect(12, size.height - 14, metres * view.scale, 2);
  context.fillText(`${metres.toLocaleString("en")} m`, 12, size.height - 20);
}

function showSheet() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

function redraw() {
  sheet.view = null;
  showSheet();
}

// Show the old sheet in its new place, and draw a new one once the map has been let go and is at rest.
function moved() {
  clearTimeout(resting);
  resting = setTimeout(redraw, pointers.size ? 4 * AT_REST_MS : AT_REST_MS);
  showSheet();
}

// The legend and the box

function showLayer() {
  const layer = data.layers[chooser.value];
  const classes = layer ? (layer.classes ??= classesOf(layer)) : [];
  const keys = [...classes].sort((a, b) => a.from - b.from).map((each) => [each.name, each.colour, "▬"]);
  const marks = Object.entries(data.kinds).map(([kind, each]) => [kind, each.colour, each.is_a_band ? "█" : "●"]);
  showKey("legend", layer ? `${layer.name}, in ${layer.fields[0][0]}: ` : "", [...keys, ...marks]);
  select(selected);
  redraw();
}

function showKey(id, opening, keys) {
  const legend = byId(id);
  legend.replaceChildren(opening);
  for (const [name, colour, sign] of keys) {
    const swatch = Object.assign(document.createElement("b"), { textContent: sign });
    swatch.style.color = colour;
    legend.appendChild(document.createElement("span")).append(swatch, ` ${name}`);
    legend.append(" ");
  }
}

function showBox(...content) {
  details.replaceChildren(...content);
  byId("box").hidden = !content.length;
}

const nameOf = (road) => data.streets[data.street[road]] + data.stretches[road];

function select(road) {
  selected = road;
  const figures = data.layers[chooser.value]?.fields.map(([name, values]) => `${name}: ${values[road]}`) ?? [];
  const notes = data.markers.filter((marker) => marker.road === road).flatMap((marker) => marker.lines);
  if (road < 0) showBox();
  else showBox([nameOf(road), `Edge ${data.ids[road]}`, ...figures, ...notes].join("\n"));
  showSheet();
}

// What the user does

function click(x, y) {
  if (overlay.click(x, y)) return;
  const marker = nearest(dots, (each) => Math.hypot(placeOf(each)[0] - x, placeOf(each)[1] - y));
  select(marker ? marker.road : roadAt(x, y));
}

function zoom(factor, x = size.width / 2, y = size.height / 2) {
  view.x += ((x - size.width / 2) / view.scale) * (1 - 1 / factor);
  view.y -= ((y - size.height / 2) / view.scale) * (1 - 1 / factor);
  view.scale *= factor;
  moved();
}

// Bring some points into view, with a margin of so many metres.
function showAll(points, margin) {
  const [xs, ys] = [0, 1].map((axis) => Float64Array.from(points, (point) => point[axis]).sort());
  const [width, height] = [xs, ys].map((values) => values.at(-1) - values[0] + 2 * margin);
  view.x = (xs[0] + xs.at(-1)) / 2;
  view.y = (ys[0] + ys.at(-1)) / 2;
  view.scale = 0.95 * Math.min(size.width / width, size.height / height);
  redraw();
}

const cornersOf = (roads) => roads.flatMap((road) => [boxes[road].slice(0, 2), boxes[road].slice(2)]);
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("ß", "ss").trim().toLowerCase();

// Find an edge by its id, or else a street by its name or a part of that.
function find(text) {
  const road = data.ids.indexOf(text.trim());
  const names = data.streets.map(plain);
  const wanted = plain(text);
  const isWhole = names.includes(wanted);
  const fits = names.map((name) => wanted && (isWhole ? name === wanted : name.includes(wanted)));
  sought = road < 0 ? everyRoad.filter((each) => fits[data.street[each]]) : [];
  const streets = road < 0 ? data.streets.filter((_, at) => fits[at]) : [];
  const isLost = wanted && road < 0 && !sought.length;
  byId("found").textContent = isLost ? "The map has no such street or edge." : streets.slice(0, 3).join(", ") + (streets.length > 3 ? " and more" : "");
  overlay.forget();
  select(road);
  if (road >= 0 || sought.length) showAll(cornersOf(road < 0 ? sought : [road]), 200);
}

const pointers = new Map(); // where each finger is
let travelled = 0; // pixels since the first came down
const spanOf = ([a, b = a]) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, Math.hypot(a[0] - b[0], a[1] - b[1])];
canvas.onpointerdown = (event) => {
  travelled = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [fromX, fromY, wasApart] = spanOf([...pointers.values()]);
  pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  const [x, y, apart] = spanOf([...pointers.values()]);
  view.x -= (x - fromX) / view.scale;
  view.y += (y - fromY) / view.scale;
  travelled += Math.hypot(x - fromX, y - fromY);
  zoom(apart && wasApart ? apart / wasApart : 1, x, y);
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (!pointers.delete(event.pointerId)) return;
  if (event.type === "pointerup" && travelled < (event.pointerType === "mouse" ? 4 : 10)) click(event.offsetX, event.offsetY);
  if (travelled) moved();
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX, event.offsetY);
};
byId("in").onclick = () => zoom(2);
byId("out").onclick = () => zoom(0.5);
byId("close").onclick = () => {
  overlay.forget();
  select(-1);
};
byId("find").onchange = (event) => find(event.target.value);
byId("streets").append(...data.streets.filter(Boolean).map((name) => new Option(name)));
data.layers.forEach((layer, number) => chooser.add(new Option(layer.name, number)));
chooser.onchange = showLayer;
chooser.hidden = !data.layers.length;
// On paper the map keeps the picture that it had on the screen.
new ResizeObserver(() => {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  if (matchMedia("print").matches || !width || (width === size.width && height === size.height)) return;
  Object.assign(size, { width, height });
  redraw();
}).observe(canvas);
window.onbeforeprint = () => {
  sheet.view = null;
  draw();
};
showAll(cornersOf(everyRoad), 0.5);
showLayer();
