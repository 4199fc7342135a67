// Line icons on a grid of 16.

import { svg } from "../lib/dom.js";

const PATHS = {
  overview: "M1.5 8.5h3L6.5 3l3 10 2-4.5h3",
  stores: "M2.5 4c0-2.7 11-2.7 11 0s-11 2.7-11 0v8c0 2.7 11 2.7 11 0V4M2.5 8c0 2.7 11 2.7 11 0",
  keys: "M8 10.5a3 3 0 1 1-6 0 3 3 0 0 1 6 0M7.2 8.3 13 2.5M11 4.5l2 2",
  locks: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  watermarks: "M4 14V2.5h8.5L10.5 5.5l2 3H4",
  clients: "M2 3h12v8H2zM5.5 13.5h5",
  slowlog: "M13.5 8.5a5.5 5.5 0 1 1-11 0 5.5 5.5 0 0 1 11 0M8 5.5v3l2 1.5M6.5 1h3",
  command: "m2.5 4 4 4-4 4M8.5 12.5h5",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.3 10.3l3.2 3.2",
  shards: "M6 2h4v3.5H6zM1.5 10.5h4V14h-4zM10.5 10.5h4V14h-4zM8 5.5V8M3.5 10.5V8h9v2.5",
  test: "M5.5 2h5M6.5 2v4.5L2.8 13.5h10.4L9.5 6.5V2M4.7 10h6.6",
  theme: "M13.5 9.5a5.7 5.7 0 1 1-7-7 5 5 0 0 0 7 7",
  help: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2C8.4 8.1 8 8.7 8 9.7M8 12.7v.1",
  leave: "M6.5 2.5h-4v11h4M10.5 5l3 3-3 3M13.5 8h-7",
  add: "M8 3v10M3 8h10",
  refresh: "M13 6.5A5.2 5.2 0 1 0 13 10M13.5 2.5v4h-4",
  back: "M9.5 3.5 5 8l4.5 4.5",
};

export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
