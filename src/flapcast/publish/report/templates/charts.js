/* Draws what link_charts.py packs: a strip for each signal and one of flaps, on one time axis. */

const [WIDTH, LEFT, RIGHT, TITLE, AXIS, FLAPS] = [380, 42, 12, 26, 22, 34];
const NO_LIGHT_DBM = -40;

function drawCharts(charts) {
  const lanes = charts.directions.flatMap(({ panels }) => panels.map(withPoints));
  return charts.directions.map(({ caption, panels }) => {
    const height = panels.reduce((sum, panel) => sum + TITLE + panel.height, TITLE + FLAPS + AXIS);
    const label = [...panels.map((panel) => panel.title), "Flaps a day"].join("; ");
    const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": label });
    let top = TITLE;
    for (const panel of panels) {
      const range = rangeOf(panel, lanes.filter((each) => each.signal === panel.signal));
      drawSignal(new Strip(svg, charts, top, panel.height, range), panel);
      top += panel.height + TITLE;
    }
    const most = Math.max(1, ...charts.flaps.map(([, count]) => count));
    drawFlaps(new Strip(svg, charts, top, FLAPS, [0, 1.1 * most]), charts, most);
    return element("figure", {}, caption && element("figcaption", {}, caption), svg);
  });
}

/* Gives each lane its `points`, with null for a day without a reading. */
function withPoints(panel) {
  for (const lane of panel.lanes) {
    let steps = 0;
    lane.points = lane.changes.map((change, day) =>
      change === null ? null : [lane.x + day, (steps += change) * panel.step],
    );
  }
  return panel;
}

/* Both directions share a scale, which darkness would flatten. */
function rangeOf({ level }, panels) {
  const points = panels.flatMap(({ lanes }) => lanes.flatMap((lane) => lane.points));
  const values = [level, ...points.filter((point) => point?.[1] > NO_LIGHT_DBM).map(([, y]) => y)];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = Math.max(0.1 * (high - low), 0.6);
  return [low - margin, high + margin];
}

function drawSignal(strip, panel) {
  const [low, high] = strip.range;
  const decade = Math.max(1, 10 ** Math.floor(Math.log10((high - low) / 4)));
  const step = decade * [1, 2, 3, 5, 10].find((each) => 4 * each * decade >= high - low);
  for (let y = Math.ceil(low / step) * step; y <= high; y += step) {
    strip.gridLine(y, `${panel.signal === "ber" ? "1e" : ""}${y}`);
  }
  strip.title(panel.title, `— ${panel.levelName}`);
  strip.level(panel.level, "alarm");
  for (const { style: [colour, dashes], points, forecast } of panel.lanes) {
    strip.line(points, colour, { "stroke-width": 1.4, "stroke-dasharray": dashes.join(" "), class: "readings" });
    const alone = points.filter((point, day) => point && !points[day - 1] && !points[day + 1]);
    strip.diamonds(alone, colour, 1.5);
    if (!forecast) continue;
    const [early, likely, late] = forecast.slice(1).map((ys) => ys.map((y, at) => [forecast[0][at], y]));
    strip.area([...early, ...late.reverse()], colour, 0.2);
    strip.line(likely, colour, { class: "forecast" });
  }
}

function drawFlaps(strip, { flaps, planned, first, last, asOf }, most) {
  strip.gridLine(most, `${most}`);
  strip.title("Flaps a day");
  strip.posts(flaps, "ink", { "stroke-width": 3.5 });
  strip.diamonds(planned.map((x) => [x, most / 2]), "muted", 3.5);
  const step = 14 * Math.ceil((last - first) / 84);
  for (let x = step * Math.ceil((first + 1) / step); x < last; x += step) {
    const day = new Date(Date.parse(asOf) + x * 86_400_000).toUTCString();
    const [across, down] = strip.place([x, 0]);
    strip.text(across, down + 15, day.slice(5, 11).replace(/^0/, ""), "muted", "middle");
  }
}

/* A plotting area. Values beyond its range go to its edge. */
class Strip {
  constructor(svg, { first, last, repairs }, top, height, range) {
    Object.assign(this, { svg, first, last, top, height, range });
    const [low, high] = range;
    if (last > 1) this.area([[0, low], [last, low], [last, high], [0, high]], "muted", 0.08);
    this.level(low, "rule");
    this.posts(repairs.map((x) => [x, high]), "accent", { "stroke-dasharray": "2 2" });
  }

  place([x, y]) {
    const share = (value, [from, to]) => Math.min(Math.max((value - from) / (to - from), 0), 1);
    const across = LEFT + (WIDTH - LEFT - RIGHT) * share(x, [this.first, this.last]);
    return [across, this.top + this.height * (1 - share(y, this.range))].map((at) => +at.toFixed(1));
  }

  /* Null leaves a gap. */
  path(points) {
    return points.map((point, at) => point && (points[at - 1] ? "L" : "M") + this.place(point)).join("");
  }

  stroke(d, colour, attributes) {
    if (d) this.svg.append(shape("path", { d, fill: "none", style: `stroke:var(--${colour})`, ...attributes }));
  }

  line(points, colour, attributes) {
    this.stroke(this.path(points), colour, attributes);
  }

  area(points, colour, opacity) {
    this.svg.append(shape("path", { d: this.path(points), opacity, style: `fill:var(--${colour})` }));
  }

  level(y, colour) {
    this.line([[this.first, y], [this.last, y]], colour, { class: colour });
  }

  posts(tops, colour, attributes) {
    this.line(tops.flatMap(([x, y]) => [[x, this.range[0]], [x, y], null]), colour, attributes);
  }

  diamonds(points, colour, size) {
    const outline = `m${size} 0l-${size} ${size} -${size} -${size} ${size} -${size}z`;
    this.stroke(points.map((point) => `M${this.place(point)}${outline}`).join(""), colour, { "stroke-width": 1.3 });
  }

  gridLine(y, label) {
    this.level(y, "rule");
    this.text(LEFT - 5, this.place([0, y])[1] + 4, label, "muted", "end");
  }

  title(left, right) {
    this.text(LEFT, this.top - 7, left, "ink", "start");
    if (right) this.text(WIDTH - RIGHT, this.top - 7, right, "alarm", "end");
  }

  text(x, y, words, colour, anchor) {
    this.svg.append(shape("text", { x, y, "text-anchor": anchor, style: `fill:var(--${colour})` }, words));
  }
}
