// The GPUs and the queue over an hour, a day or a week.
import { div, element, length, number, patch, span } from "./elements.js";

const CHARTS = {
  GPUs: { gpus: "in all", reserved_gpus: "reserved", measured_gpus: "measured busy" },
  Queue: { waiting_jobs: "waiting jobs", queued_groups: "queued groups" },
};

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  made.append(...children);
  return made;
}

// A step for each point, in a box of 1,000 by 100, with a gap where there is none.
function path({ span_ms, step_ms, points }, field, top, now) {
  const x = (time) => (1000 * (1 - (now - time) / span_ms)).toFixed(1);
  let reached = null;
  return points.map((point) => {
    const start = Date.parse(point.time);
    const verb = start === reached ? "L" : "M";
    reached = start + step_ms;
    return `${verb}${x(start)} ${(100 - (100 * point[field]) / top).toFixed(1)}H${x(Math.min(reached, now))}`;
  }).join("");
}

function makeChart(title, lines, chart, now) {
  const fields = Object.keys(lines);
  const values = (field) => chart.points.map((point) => point[field]);
  const top = Math.max(1, Math.ceil(Math.max(...fields.flatMap(values))));
  const mean = (field) => values(field).reduce((a, b) => a + b, 0) / (chart.points.length || 1);
  const picture = shape("svg",
    { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
    ...fields.map((field) => shape("path", { class: field, d: path(chart, field, top, now) })));
  return element("figure", "",
    element("figcaption", "legend", span("label", title), ...fields.map((field) =>
      span("", element("i", `swatch ${field}`), `${lines[field]}, mean ${number(Math.round(10 * mean(field)) / 10)}`))),
    div("faint scale", number(top)),
    picture,
    div("pair faint", span("", `${length(chart.span_ms).replace(/ 0.$/, "")} ago`), span("", "now")));
}

export function showCharts(charts, choice) {
  for (const button of document.querySelectorAll("#charts .switch button"))
    button.setAttribute("aria-pressed", Number(button.value) === choice);
  const chart = charts?.items[choice];
  if (!chart) return;
  const figures = Object.entries(CHARTS).map(([title, lines]) =>
    makeChart(title, lines, chart, Date.parse(charts.time)));
  patch(document.querySelector("#charts .figures"), div("figures", ...figures));
}
