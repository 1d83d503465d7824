// Counting sites, as arrows on the map of map.js and as plots of their days. Only what is in view is drawn.
const { sites, patterns, classes } = data.overlay;
const HEADINGS = [["east", "#d55e00"], ["north", "#0072b2"], ["west", "#009e73"], ["south", "#b0399b"]];
const DAYS = [["working day", "#1f4e9c"], ["day off", "#e08a00"]];
const CLASS_COLOURS = ["#009e73", "#d5005e", "#56b4e9", "#7b3294", "#8c6d31", "#8a9a00", "#222222"];
const SPEED_COLOUR = "#777777";
const PLOT = { width: 270, height: 130, left: 38, right: 246, top: 16, bottom: 114, line: 15 };
const PLOTS_A_PAGE = 48;
const filter = document.getElementById("filter");
let chosen = [];
let found = sites;
let firstShown = 0;

// The points of an arrow on the screen. It lies by the kerb of its road, and the turns from one road lie side by side.
function arrowPoints([x, y, angle, ...onto]) {
  const size = Math.min(Math.max(40 * view.scale, sites.length > 200 ? 4 : 9), 22);
  const bend = onto.length ? Math.sin(onto[2] - angle) : 0;
  const side = data.kerb * size * (onto.length ? 0.65 - 0.35 * data.kerb * bend : 0.3);
  const along = (east, north, heading, pixels) => {
    const [left, top] = toScreen(east, north);
    const [cos, sin] = [Math.cos(heading), Math.sin(heading)];
    return [left + pixels * cos + side * sin, top - pixels * sin + side * cos];
  };
  if (!onto.length) return [along(x, y, angle, -size), along(x, y, angle, size)];
  const corner = Math.abs(bend) > 0.3 ? side * Math.tan((onto[2] - angle) / 2) : 0;
  const reach = Math.min(Math.max(corner, -size), size);
  return [along(x, y, angle, -2 * size), along(x, y, angle, reach), along(...onto, -reach), along(...onto, 2 * size)];
}

function traceArrow(path, points) {
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const angle = Math.atan2(y - fromY, x - fromX);
  const barb = Math.min(8, 0.5 * Math.hypot(x - fromX, y - fromY));
  points.forEach((point, at) => (at ? path.lineTo(...point) : path.moveTo(...point)));
  for (const turn of [-0.45, 0.45]) {
    path.moveTo(x, y);
    path.lineTo(x - barb * Math.cos(angle + turn), y - barb * Math.sin(angle + turn));
  }
}

function drawSites(pen) {
  const isInView = ([x, y]) => Math.max(-x, -y, x - size.width, y - size.height) < MARGIN_PX;
  const [ties, marked, ...arrows] = Array.from({ length: 2 + HEADINGS.length }, () => new Path2D());
  for (const site of sites) {
    const position = site.position && toScreen(...site.position);
    for (const arrow of site.arrows) {
      const onRoad = toScreen(arrow[0], arrow[1]);
      if (isInView(onRoad)) traceArrow(arrows[(Math.round(arrow[2] / (Math.PI / 2)) + 4) % 4], arrowPoints(arrow));
      if (position && [onRoad, position].some(isInView) && distanceTo([onRoad, onRoad], ...position) > 2) {
        ties.moveTo(...onRoad);
        ties.lineTo(...position);
        ties.rect(position[0] - 1.5, position[1] - 1.5, 3, 3);
      }
    }
  }
  for (const arrow of chosen.flatMap((site) => site.arrows)) traceArrow(marked, arrowPoints(arrow));
  const bold = view.scale > 0.15 || sites.length <= 200 ? 2.2 : 1;
  const strokes = [[marked, "#ffe14d", 9], [ties, "#333", 0.8], ...arrows.map((path, at) => [path, HEADINGS[at][1], bold])];
  for (const [path, colour, lineWidth] of strokes) {
    Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke(path);
  }
}

// Show the site whose arrow is nearest to a click, with any that lie on top of it.
function chooseAt(x, y) {
  const distances = sites.map((site) => Math.min(...site.arrows.map((arrow) => distanceTo(arrowPoints(arrow), x, y))));
  const least = distances.reduce((a, b) => Math.min(a, b), REACH_PX);
  choose(least < REACH_PX ? sites.filter((_, at) => distances[at] < least + 0.01).slice(0, 6) : []);
  return chosen.length > 0;
}

function choose(some) {
  if (some.length || chosen.length) redraw();
  chosen = some;
  select(-1);
  showBox(...some.map(figureOf));
}

const edgesOf = (site) => site.edges.map((link) => link.join(" > ")).join(" + ");
const rounded = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
const clockOf = (hour) => [Math.floor(hour), Math.round((hour % 1) * 60)].map((part) => `${part}`.padStart(2, 0)).join(":");
const colourOf = (series) =>
  series.vclass ? CLASS_COLOURS[classes.indexOf(series.vclass) % CLASS_COLOURS.length] : DAYS[+series.is_off][1];

function figureOf(site) {
  const [figure, caption, plot] = ["figure", "figcaption", "canvas"].map((tag) => document.createElement(tag));
  const days = Math.max(...site.series.map((series) => series.days));
  const name = [...new Set([site.name, site.street, site.direction])].filter(Boolean).join(", ") || "A site";
  caption.append(Object.assign(document.createElement("b"), { textContent: name }));
  caption.append(`\n${edgesOf(site)}${days > 1 ? `, up to ${days} days` : ""}`);
  caption.title = caption.textContent;
  figure.append(caption, plot);
  drawDay(plot, site);
  return figure;
}

function intervalsOf(series) {
  return patterns[series.pattern].map(([begin, end, isTotal], at) => {
    const [count, spread, speed] = [series.count?.[at] ?? 0, series.spread?.[at] ?? 0, series.speed?.[at]];
    return { series, begin, end, isTotal, count, speed, rate: count / (end - begin), band: spread / (end - begin) };
  });
}

// A round number that is at least the largest of some values.
function ceilingOf(values) {
  const most = values.reduce((a, b) => Math.max(a, b), 1);
  const power = 10 ** Math.floor(Math.log10(most));
  const step = most < 3 * power ? power / 5 : power;
  return Number((Math.ceil(most / step) * step).toPrecision(2));
}

// Rates are steps against an axis. A total says nothing of its hours, so it is a labelled bar below them instead.
function drawDay(plot, site) {
  const all = site.series.map(intervalsOf);
  const totals = all.flat().filter((each) => each.isTotal);
  const rates = all.map((intervals) => intervals.filter((each) => !each.isTotal)).filter((each) => each.length);
  const base = rates.length ? PLOT.bottom : PLOT.top;
  const bottom = base + PLOT.line * totals.length + 4 * Boolean(totals.length);
  const height = bottom + PLOT.height - PLOT.bottom;
  [plot.width, plot.height] = [PLOT.width * devicePixelRatio, height * devicePixelRatio];
  plot.style.height = `${height}px`;
  const pen = plot.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "10px system-ui, sans-serif";
  const xOf = (hour) => PLOT.left + (hour / 24) * (PLOT.right - PLOT.left);
  const write = (text, x, y, textAlign, fillStyle = "#555") => Object.assign(pen, { textAlign, fillStyle }).fillText(text, x, y);
  // An interval that passes midnight goes on at the left.
  const spansOf = ({ begin, end }) => [[begin, Math.min(end, 24)], [0, end - 24]].filter(([from, to]) => to > from);
  const fill = (each, top, low, fillStyle) => {
    pen.fillStyle = fillStyle;
    for (const [from, to] of spansOf(each)) pen.fillRect(xOf(from), top, xOf(to) - xOf(from), low - top);
  };
  const steps = (intervals, yOf, strokeStyle, lineWidth, dashes) => {
    let reached = null;
    pen.beginPath();
    for (const each of intervals) {
      for (const [from, to] of spansOf(each)) {
        pen[from === reached ? "lineTo" : "moveTo"](xOf(from), yOf(each));
        pen.lineTo(xOf((reached = to)), yOf(each));
      }
    }
    Object.assign(pen, { strokeStyle, lineWidth }).setLineDash(dashes);
    pen.stroke();
  };
  for (let hour = 0; hour <= 24; hour += 3) {
    pen.fillStyle = "#e6e6e6";
    pen.fillRect(xOf(hour), PLOT.top, 1, bottom - PLOT.top);
    write(hour, xOf(hour), bottom + 12, "center");
  }
  write(rates.length ? "vehicles an hour" : "a total only, without its hours", PLOT.left, 10, "left");
  totals.forEach((each, at) => {
    const top = base + 4 + at * PLOT.line;
    const when = each.end - each.begin === 24 ? "a day" : `in ${clockOf(each.begin)}-${clockOf(each.end > 24 ? each.end - 24 : each.end)}`;
    const more = [each.series.is_off && "day off", each.speed && `${each.speed} km/h`].filter(Boolean);
    fill(each, top, top + PLOT.line - 2, `${colourOf(each.series)}40`);
    write([`${rounded(each.count)} ${each.series.vclass || "vehicles"} ${when}`, ...more].join(", "), xOf(12), top + 10, "center", "#111");
  });
  if (!rates.length) return;
  const most = ceilingOf(rates.flat().map((each) => each.rate + each.band));
  const yOf = (value, top = most) => base - (Math.max(value, 0) / top) * (base - PLOT.top);
  for (const value of [0, most / 2, most]) {
    fill({ begin: 0, end: 24 }, yOf(value), yOf(value) + 1, "#e6e6e6");
    write(rounded(value), PLOT.left - 4, yOf(value) + 4, "right");
  }
  for (const intervals of rates) {
    const { series } = intervals[0];
    const colour = colourOf(series);
    const isSparse = intervals.reduce((hours, each) => hours + each.end - each.begin, 0) <= 6;
    for (const each of intervals) {
      if (isSparse) fill(each, yOf(each.rate), base, `${colour}26`);
      if (each.band) fill(each, yOf(each.rate + each.band), yOf(each.rate - each.band), `${colour}38`);
    }
    steps(intervals, (each) => yOf(each.rate), colour, series.vclass ? 1.1 : 1.6, series.vclass && series.is_off ? [3, 2] : []);
  }
  // Speed is that of the first series that has any, which is all vehicles on a working day if those were timed.
  const timed = rates.map((intervals) => intervals.filter((each) => each.speed != null)).find((each) => each.length);
  if (!timed) return;
  const fastest = ceilingOf(timed.map((each) => each.speed));
  steps(timed, (each) => yOf(each.speed, fastest), SPEED_COLOUR, 1, [1, 2]);
  write("km/h", PLOT.width, 10, "right", SPEED_COLOUR);
  write(fastest, PLOT.right + 4, PLOT.top + 5, "left", SPEED_COLOUR);
}

function showPlots(first) {
  firstShown = first;
  const shown = found.slice(first, first + PLOTS_A_PAGE);
  const goTo = (site) => () => {
    [view.x, view.y, view.scale] = [site.arrows[0][0], site.arrows[0][1], Math.max(view.scale, 0.8)];
    choose([site]);
    canvas.scrollIntoView({ block: "nearest" });
  };
  document.getElementById("plots").replaceChildren(...shown.map((site) => Object.assign(figureOf(site), { onclick: goTo(site) })));
  document.getElementById("range").textContent = shown.length
    ? `Sites ${rounded(first + 1)} to ${rounded(first + shown.length)} of ${rounded(found.length)}. Click one to see it on the map.`
    : "There is no such site.";
  document.getElementById("earlier").disabled = first === 0;
  document.getElementById("later").disabled = first + PLOTS_A_PAGE >= found.length;
}

function showKeys() {
  const has = (test) => sites.some((site) => site.series.some(test));
  showKey("legend", "Arrows point the way of travel, or of a turn's approach: ", [
    ...HEADINGS.map(([name, colour], at) => [name, colour, "→↑←↓"[at]]),
    ...(sites.some((site) => site.position) ? [["the position in the file", "#333", "─▫"]] : []),
  ]);
  showKey("key", "", [
    ...DAYS.filter((_, at) => has((series) => !series.vclass && +series.is_off === at)).map((each) => [...each, "━"]),
    ...classes.map((vclass) => [vclass, colourOf({ vclass }), "─"]),
    ...(has((series) => series.vclass && series.is_off) ? [["a class on a day off", "#222", "╌"]] : []),
    ...(has((series) => series.spread) ? [["one standard deviation between days", "#1f4e9c55", "█"]] : []),
    ...(has((series) => series.speed) ? [["speed", SPEED_COLOUR, "┈"]] : []),
  ]);
}

filter.oninput = () => {
  const wanted = filter.value.trim().toLowerCase();
  found = sites.filter((site) => `${site.name} ${site.street} ${edgesOf(site)}`.toLowerCase().includes(wanted));
  showPlots(0);
};
document.getElementById("earlier").onclick = () => showPlots(firstShown - PLOTS_A_PAGE);
document.getElementById("later").onclick = () => showPlots(firstShown + PLOTS_A_PAGE);
Object.assign(overlay, { draw: drawSites, forget: () => choose([]), click: chooseAt });
if (sites.length) showAll(sites.flatMap((site) => site.arrows.map((arrow) => arrow.slice(0, 2))), 150);
showKeys();
showPlots(0);
