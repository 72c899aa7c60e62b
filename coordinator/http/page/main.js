// Keeps the page current: it asks for overview.json, and draws it through the filter.
import { assignColours, div, duration, show } from "./elements.js";
import { showEvents, showGroups, showJobs, showQueue, showTotals } from "./lists.js";
import { followPointer, showNodes } from "./nodes.js";

const LEAST_PAUSE_MS = 1000;
const PAUSE_FACTOR = 5; // times as long as the last update took, for a large cluster or a slow line
const LONGEST_PAUSE_MS = 10000;
const PATIENCE_MS = 30000;

const input = document.getElementById("filter");
let overview = null;
let layout = null;

// A thing matches if one of its texts contains what was typed, in any case. In double quotes, the
// text must be just that, so that "n1" leaves out n10.
function makeFilter(typed) {
  const text = typed.trim().toLowerCase();
  const exact = /^"(.+)"$/.exec(text)?.[1];
  const test = (field) => (exact ? field === exact : field.includes(text));
  const isId = (field) => /^[0-9a-f]{32}$/.test(field);
  const testId = (id) => (exact ?? text).length >= 4 && id.startsWith(exact ?? text);
  const matches = (...fields) =>
    !text || fields.some((field) => field && (isId(field) ? testId : test)(field.toLowerCase()));
  return {
    isSet: text !== "",
    matches,
    matchesGroup: ({ id, name, user, state }) => matches(id, name, user, state),
  };
}

function draw() {
  if (!overview) return;
  const { cluster, version, started_at, warnings } = overview.status;
  document.getElementById("cluster").textContent =
    `cluster ${cluster.slice(0, 12)} · version ${version} · up ${duration(started_at, overview.time)}`;
  show(document.getElementById("warnings"), warnings, (warning) => div("", warning));
  const filter = makeFilter(input.value);
  showTotals(overview);
  showNodes(overview, filter, layout);
  showQueue(overview, filter);
  showGroups(overview, filter);
  showJobs(overview, filter);
  showEvents(overview, filter);
  document.querySelector("main").hidden = false;
}

function showConnection(trouble) {
  const since = overview ? ` · as of ${new Date(overview.time).toLocaleTimeString("en-GB")}` : "";
  document.getElementById("connection").textContent = trouble ? trouble + since : "Live";
  document.body.className = trouble ? "stale" : "live";
}

// Returns what went wrong, or null.
async function fetchOverview() {
  try {
    const response = await fetch(`overview.json${location.search}`, {
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.status === 403) return "The key has changed: run “gangway dashboard”";
    const next = await response.json();
    // After an upgrade, these scripts may not understand it.
    if (overview && next.status.version !== overview.status.version) location.reload();
    overview = next;
    return null;
  } catch {
    return "The coordinator does not answer";
  }
}

async function keepCurrent() {
  for (;;) {
    const began = performance.now();
    const trouble = await fetchOverview();
    showConnection(trouble);
    if (!trouble) {
      assignColours(overview);
      draw();
    }
    const pause = Math.max(LEAST_PAUSE_MS, (performance.now() - began) * PAUSE_FACTOR);
    await new Promise((resolve) => setTimeout(resolve, Math.min(pause, LONGEST_PAUSE_MS)));
    await new Promise(requestAnimationFrame); // which a hidden tab is not given
  }
}

// The filter is kept in the address, so that a view can be bookmarked or passed on.
function setFilter(text) {
  if (input.value !== text) input.value = text;
  const fragment = text ? `#${new URLSearchParams({ filter: text })}` : "";
  history.replaceState(null, "", location.pathname + location.search + fragment);
  draw();
}

function readAddress() {
  setFilter(new URLSearchParams(location.hash.slice(1)).get("filter") ?? "");
}

function onClick({ target }) {
  document.getElementById("tip").hidden = true;
  const wanted = target.closest("[data-filter]")?.dataset.filter;
  if (wanted) setFilter(input.value === `"${wanted}"` ? "" : `"${wanted}"`);
  if (target.matches(".switch button")) {
    layout = target.value;
    draw();
  }
}

function onKey(event) {
  if (event.key === "Escape") setFilter("");
  if (event.key === "/" && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
}

input.addEventListener("input", () => setFilter(input.value));
addEventListener("hashchange", readAddress);
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.body.addEventListener("pointermove", followPointer);
document.body.addEventListener("pointerleave", followPointer);
readAddress();
keepCurrent();
