import { clock, counted, html, number, svg } from "./dom.js";

const frame = (width, attributes) => ({
  viewBox: `0 0 ${width} 100`,
  preserveAspectRatio: "none",
  ...attributes,
});

export function sparkline(counts) {
  const peak = Math.max(1, ...counts);
  const steps = counts.map((count, at) => `V${(100 - (95 * count) / peak).toFixed(0)}H${at + 1}`);
  const attributes = frame(counts.length, { class: "sparkline", "aria-hidden": "true" });
  return svg("svg", attributes, svg("path", { d: `M0 100${steps.join("")}V100Z` }));
}

/** One bar for each window. Those from `judgedTo` on may still grow, and are drawn paler. */
export function bars({ start, window_ms }, counts, errors, judgedTo) {
  const peak = Math.max(...counts);
  const rect = (at, count, kind) => {
    const height = count && Math.max((100 * count) / peak, 1);
    return svg("rect", { class: kind, x: at + 0.08, width: 0.84, y: 100 - height, height });
  };
  const columns = counts.map((count, at) => {
    const time = start + at * window_ms;
    const bad = errors[at] ?? 0;
    const tip = `${clock(time)}: ${counted(count, "line")}${bad ? `, ${counted(bad, "error")}` : ""}`;
    return svg(
      "g",
      { class: time >= judgedTo ? "open" : "whole" },
      svg("title", {}, tip),
      rect(at, count, "lines"),
      rect(at, bad, "errors"),
    );
  });
  const label = `Lines in each window, at most ${number(peak)}`;
  const ticks = [0, 0.5, 1].map((part) => start + Math.round(part * counts.length) * window_ms);
  return html(
    "figure",
    {},
    html("div", { class: "axis" }, `peak ${number(peak)}`),
    svg("svg", frame(counts.length, { class: "bars", role: "img", "aria-label": label }), columns),
    html("div", { class: "axis" }, ticks.map((time) => html("span", {}, clock(time)))),
  );
}
