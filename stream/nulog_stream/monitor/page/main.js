// The address's fragment holds the filters and the open template, so every view is a link.

import { bars } from "./charts.js";
import { byId, duration, html, linkTo, number, show } from "./dom.js";
import * as panels from "./panels.js";

const REFRESH_MS = 2000;
const PATIENCE_MS = 10000;
const filters = byId("filters");
const table = byId("templates").tBodies[0];
let paused = false;
let latest = 0;
let timer;
let page = 0;

const view = () => new URLSearchParams(location.hash.slice(1));

function address(changes) {
  const wanted = Object.entries({ ...Object.fromEntries(view()), ...changes });
  return `#${new URLSearchParams(wanted.filter(([, value]) => value))}`;
}

function change(changes) {
  history.replaceState(null, "", address(changes));
  return refresh();
}

async function load(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 404) return null;
  if (!response.ok) throw new RangeError(await response.text());
  return response.json();
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const selected = view().get("template");
  try {
    const answers = await Promise.all([
      load(`api/overview?${view()}`),
      selected && load(`api/templates/${encodeURIComponent(selected)}`),
    ]);
    // An earlier request may be answered after a later one.
    if (turn === latest) render(selected, ...answers);
  } catch (error) {
    const text =
      error instanceof RangeError
        ? `The monitor refused this view: ${error.message}`
        : "The monitor does not answer. What you see may be old. Trying again…";
    if (turn === latest) show(byId("notices"), html("p", { class: "notice bad" }, text));
  }
  if (turn === latest && !paused && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

function render(selected, overview, template) {
  const { status, matching, templates } = overview;
  const href = (id) => address({ template: id });
  const filtered = ["search", "service", "level"].some((name) => view().get(name));
  show(byId("notices"), panels.notices(status));
  show(byId("totals"), panels.totals(status));
  const what = filtered ? "matching lines" : "lines";
  const errors = html("span", { class: "error-key" }, "errors");
  show(byId("volume-note"), `${what} and `, errors, ` per ${duration(overview.window_ms)}`);
  show(byId("volume"), bars(overview, overview.volume, overview.errors, status.judged_to));
  showServices(overview.services);
  show(table, panels.rows(templates, selected, href));
  const none = filtered
    ? "No template matches. Clear the search or the filters."
    : "No lines in this time. Send some with: nulog send FILE";
  show(byId("empty"), none);
  byId("empty").hidden = matching > 0;
  page = overview.page;
  const first = page * overview.page_rows;
  byId("pages").hidden = matching <= overview.page_rows;
  show(byId("range"), `${number(first + 1)}–${number(first + templates.length)} of ${number(matching)}`);
  byId("previous").ariaDisabled = page === 0;
  byId("next").ariaDisabled = first + templates.length >= matching;
  show(byId("alerts"), panels.alerts(overview.alerts, href));
  show(byId("models"), panels.models(overview.models, status.model));
  byId("detail").hidden = !selected;
  if (selected) show(byId("detail-body"), panels.detail(template, status.judged_to, href));
}

function showServices(services) {
  const chosen = view().get("service") ?? "";
  const names = [...new Set(["", ...services, chosen])];
  const { service } = filters.elements;
  show(service, names.map((name) => html("option", { value: name }, name || "All services")));
  service.value = chosen;
}

async function navigate() {
  for (const field of filters.elements) field.value = view().get(field.name) ?? "";
  await refresh();
  if (view().get("template")) byId("detail-title").focus();
}

async function closeDetail() {
  const selected = view().get("template");
  if (!selected) return;
  await change({ template: "" });
  (linkTo(selected, table) ?? filters.elements.search).focus();
}

function move(step) {
  const stops = [filters.elements.search, ...table.querySelectorAll("a")];
  const open = document.activeElement === byId("detail-title");
  const at = stops.indexOf(open ? linkTo(view().get("template"), table) : document.activeElement);
  if (at >= 0) stops[at + step]?.focus();
  return at >= 0;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && event.target !== filters.elements.search) {
    event.preventDefault();
    filters.elements.search.focus();
  } else if (event.key === "Escape") closeDetail();
  else if (step && move(step)) event.preventDefault();
});
filters.addEventListener("input", ({ target }) => change({ [target.name]: target.value, page: 0 }));
filters.addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => change({ page: Math.max(page - 1, 0) }));
byId("next").addEventListener("click", () => change({ page: page + 1 }));
byId("close").addEventListener("click", closeDetail);
byId("pause").addEventListener("click", ({ target }) => {
  target.ariaPressed = paused = !paused;
  if (paused) clearTimeout(timer);
  else refresh();
});
document.addEventListener("visibilitychange", () => paused || document.hidden || refresh());
window.addEventListener("hashchange", navigate);
navigate();
