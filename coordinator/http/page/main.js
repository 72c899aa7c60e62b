// Keeps the page current: it asks for what the address wants, and has it drawn.
import { addressOf, pathOf, wanted } from "./address.js";
import { assignColours, div, duration, element, learnNames, panel, patch, show } from "./elements.js";
import { makeJobPage, outputPath } from "./job.js";
import { makeNodePage } from "./node.js";
import { followPointer } from "./nodes.js";
import { showOverview } from "./overview.js";

const LEAST_PAUSE_MS = 1000;
const PAUSE_FACTOR = 5; // times as long as the last update took, for a large cluster or a slow line
const LONGEST_PAUSE_MS = 2000;
const STALE_AFTER_MS = 2500; // without the start of an answer
const PATIENCE_MS = 30000;
const TYPING_MS = 150;
const CHARTS_EVERY_MS = 10000;
const SILENT = "The coordinator does not answer";

const input = document.getElementById("filter");
const choices = { layout: null, span: 0 };
let known = null; // all that was fetched for one address
let charts = { fetchedAt: -Infinity };
let updating = new AbortController();
let isTyping = false;

function showConnection(trouble) {
  const since = known ? ` · as of ${new Date(known.overview.time).toLocaleTimeString("en-GB")}` : "";
  document.getElementById("connection").textContent = trouble ? trouble + since : "Live";
  document.body.className = trouble ? "stale" : "live";
}

// Each list is one stop for Tab, and the arrow keys move inside it.
function markStops() {
  for (const list of document.querySelectorAll(".list")) {
    const links = [...list.querySelectorAll("a")];
    const stop = links.find((a) => a === document.activeElement) ?? links[0];
    for (const a of links) if (a.tabIndex !== (a === stop ? 0 : -1)) a.tabIndex = a === stop ? 0 : -1;
  }
}

function moveInList(event) {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  const list = event.target.closest(".list");
  if (!step || !list || event.altKey) return;
  const itemOf = (a) => a.closest("tr, li, .node") ?? a;
  const links = [...list.querySelectorAll("a")];
  const isVertical = /Up|Down/.test(event.key);
  const place = links.indexOf(event.target);
  const next = (step > 0 ? links.slice(place + 1) : links.slice(0, place).reverse())
    .find((a) => !isVertical || itemOf(a) !== itemOf(event.target));
  (isVertical && next ? links.find((a) => itemOf(a) === itemOf(next)) : next)?.focus();
  event.preventDefault();
  markStops();
}

function makeDetails({ details, overview, found, output }) {
  const { job, node } = details.payload ?? {};
  if (job) return makeJobPage(job, overview, output);
  if (node) return makeNodePage(node, overview, found);
  return [panel("Not found", "", div("text", details.refusal.message))];
}

function draw() {
  if (!known) return;
  const { view, overview, details } = known;
  const { cluster, version, started_at, warnings } = overview.status;
  document.getElementById("cluster").textContent =
    `cluster ${cluster.slice(0, 12)} · version ${version} · up ${duration(started_at, overview.time)}`;
  show(document.getElementById("warnings"), warnings, (warning) => div("", warning));
  document.getElementById("overview").hidden = Boolean(details);
  const page = element("div", "", ...(details ? makeDetails(known) : []));
  page.id = "details";
  patch(document.getElementById("details"), page);
  if (!details) showOverview({ ...known, charts }, view.filter ?? "", choices);
  document.title = details ? `${document.querySelector("#details h2").textContent} · Gangway` : "Gangway";
  markStops();
}

async function ask(path, signal) {
  const silence = setTimeout(showConnection, STALE_AFTER_MS, SILENT);
  return fetch(path, { signal }).finally(() => clearTimeout(silence));
}

async function askForJson(name, terms, signal) {
  const response = await ask(pathOf(name, terms), signal);
  if (response.status === 403) throw "The key has changed: run “gangway dashboard”";
  if (!response.ok) throw await response.text();
  return response.json();
}

async function askForOverview(search, signal) {
  const overview = await askForJson("overview.json", { search }, signal);
  return { ...overview, holders: new Map(overview.holders.map((holder) => [holder.id, holder])) };
}

// A job that has left the coordinator's memory is found by its name or id alone.
async function search(text, signal) {
  const found = await askForOverview(text, signal);
  const name = text.replace(/^"(.+)"$/, "$1");
  if (found.jobs.length || /\p{Cc}/u.test(name)) return found;
  const old = (await askForJson("details.json", { job: name }, signal)).payload?.job;
  return old ? { ...found, jobs: [{ ...old, ranks: old.ranks.length }] } : found;
}

async function fetchView(view, signal) {
  const { job, node } = view;
  const sought = node ? `"${node}"` : !job && view.filter?.trim();
  const [overview, found, details] = await Promise.all([
    askForOverview("", signal),
    sought && (node ? askForOverview : search)(sought, signal),
    (job || node) && askForJson("details.json", job ? { job } : { node }, signal),
  ]);
  if (!details && performance.now() - charts.fetchedAt > CHARTS_EVERY_MS)
    charts = { ...(await askForJson("charts.json", {}, signal)), fetchedAt: performance.now() };
  const path = details?.payload?.job && outputPath(details.payload.job);
  const output = path && (await (await ask(path, signal)).text());
  return { view, overview, found: found || overview, details, output };
}

function take(next) {
  // After an upgrade, these scripts may not understand it.
  if (known && next.overview.status.version !== known.overview.status.version) location.reload();
  const isElsewhere = known && (next.view.job !== known.view.job || next.view.node !== known.view.node);
  known = next;
  assignColours(known.overview);
  learnNames(known.overview);
  draw();
  if (!isElsewhere) return;
  scrollTo(0, 0);
  if (document.activeElement !== input) document.querySelector("main").focus({ preventScroll: true });
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Until it is called again.
async function keepCurrent(delay = 0) {
  updating.abort();
  updating = new AbortController();
  const { signal } = updating;
  for (await sleep(delay); !signal.aborted; ) {
    const began = performance.now();
    const patience = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
    const next = await fetchView(wanted(), patience).catch((cause) => (typeof cause === "string" ? cause : SILENT));
    if (signal.aborted) return;
    if (next.overview) take(next);
    showConnection(next.overview ? null : next);
    const pause = Math.max(LEAST_PAUSE_MS, (performance.now() - began) * PAUSE_FACTOR);
    await sleep(Math.min(pause, LONGEST_PAUSE_MS));
    await new Promise(requestAnimationFrame); // which a hidden tab is not given
  }
}

function followAddress() {
  isTyping = false;
  input.value = wanted().filter ?? "";
  keepCurrent();
}

// All that is typed in one go is one step for Back.
function onTyping() {
  const address = addressOf(input.value ? { filter: input.value } : {});
  history[isTyping ? "replaceState" : "pushState"](null, "", address);
  isTyping = true;
  keepCurrent(TYPING_MS);
}

function onClick(event) {
  const { target } = event;
  document.getElementById("tip").hidden = true;
  const view = target.closest("[data-view]")?.dataset.view;
  if (target.matches(".switch button")) {
    choices[target.name] = target.value;
    draw();
  } else if (view && getSelection().isCollapsed && !target.closest("a")) {
    location.hash = view;
  }
}

function onKey(event) {
  if (event.key === "Escape") location.hash = "";
  if (event.key === "/" && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
  moveInList(event);
}

input.addEventListener("input", onTyping);
input.addEventListener("blur", () => (isTyping = false));
addEventListener("hashchange", followAddress);
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.body.addEventListener("pointermove", followPointer);
document.body.addEventListener("pointerleave", followPointer);
followAddress();
