// Live charts, and the server's role and replicas.

import { toLine } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { count, counted, duration, moment, percent, shortCount, size } from "../lib/format.js";
import { parseFields, pulse } from "../lib/pulse.js";
import { chart } from "../ui/chart.js";
import { badge, errorBox, facts, heading } from "../ui/parts.js";

// Each chart's title, its field of a sample, how to spell that, and the line beneath it.
const CHARTS = [
  [
    "Requests a second",
    "requests",
    (rate) => shortCount(Math.round(rate)),
    (info) => `${counted(+info.total_error_replies, "error")} since the start`,
  ],
  ["Hit rate", "hitRate", percent, lookups, 1],
  [
    "Memory",
    "memory",
    size,
    (info) =>
      `${+info.maxmemory ? `Limit ${size(info.maxmemory)}` : "No limit"}, process ${size(info.used_memory_rss)}`,
  ],
  [
    "Clients",
    "clients",
    shortCount,
    (info) => `${count(info.blocked_clients)} waiting, ${count(info.pubsub_clients)} subscribed`,
  ],
  [
    "Disk",
    "disk",
    size,
    (info) => (+info.aof_current_size ? "The log and its snapshot" : "No log is being written"),
  ],
  [
    "Changes since a snapshot",
    "unsaved",
    shortCount,
    (info) => `${counted(+info.rdb_saves, "snapshot")} since the start`,
  ],
];

export function overviewPage({ scope }) {
  const charts = CHARTS.map(([title, , spell, , ceiling]) => chart(title, spell, ceiling));
  const [server, replication, disk] = [h("div"), h("div"), h("div")];
  const panel = (title, content) =>
    h("section.card.panel", { "aria-label": title }, h("h2", title), content);
  const board = h(
    "div.board",
    charts.map((each) => each.element),
    panel("Server", server),
    panel("Replication", replication),
    panel("Persistence", disk),
  );
  const problem = errorBox();

  function draw() {
    const { info, samples, refusal } = pulse;
    problem.show(refusal);
    board.hidden = !info;
    if (!info) return;
    CHARTS.forEach(([, name, , caption], at) =>
      charts[at].show(
        samples.map((sample) => sample[name]),
        caption(info),
      ),
    );
    fill(server, serverFacts(info));
    fill(replication, replicationFacts(info));
    fill(disk, diskFacts(info));
  }

  pulse.addEventListener("beat", draw, { signal: scope.signal });
  draw();
  return { element: h("div.page", heading("Overview"), problem.element, board) };
}

function lookups(info) {
  const all = +info.keyspace_hits + +info.keyspace_misses;
  return all
    ? `${percent(info.keyspace_hits / all)} of ${shortCount(all)} reads since the start`
    : "Nothing has been read yet";
}

function serverFacts(info) {
  return facts([
    ["Version", `${info.respstore_version}, ${info.respstore_build}`],
    ["Answers as", `Redis ${info.redis_version}, ${info.redis_mode}`],
    ["Port", +info.tcp_port ? info.tcp_port : "none"],
    ["Up for", duration(Math.max(info.uptime_in_seconds, 1) * 1000)],
    ["Expired keys", count(info.expired_keys)],
    ["Evicted keys", count(info.evicted_keys)],
  ]);
}

function replicationFacts(info) {
  const isPrimary = info.role === "master";
  const replicas = Object.keys(info)
    .filter((name) => /^slave\d+$/.test(name))
    .map((name) => parseFields(info[name]));
  const isLinked = info.master_link_status === "up";
  return facts([
    ["Role", badge(isPrimary ? "primary" : "replica", "good")],
    !isPrimary && ["Follows", toLine(`${info.master_host}:${info.master_port}`)],
    !isPrimary && [
      "Link",
      badge(
        +info.master_sync_in_progress ? "syncing" : info.master_link_status,
        isLinked ? "good" : "bad",
      ),
    ],
    info.master_link_error && ["Cause", toLine(info.master_link_error)],
    ["Offset", count(info.master_repl_offset)],
    ["Replicas", replicas.length || "none"],
    ...replicas.map(({ ip, port, state, offset, lag }) => [
      toLine(`${ip}:${port}`),
      [
        `${size(Math.max(info.master_repl_offset - offset, 0))} behind, ${lag} s `,
        badge(state, state === "online" ? "good" : "warning"),
      ],
    ]),
  ]);
}

function diskFacts(info) {
  const health = (status, isBusy) =>
    +isBusy
      ? badge("under way", "warning")
      : badge(status === "ok" ? "ok" : "failed", status === "ok" ? "good" : "bad");
  return facts([
    [
      "Log",
      +info.aof_enabled || +info.aof_current_size ? health(info.aof_last_write_status) : "off",
    ],
    [
      "Compaction",
      +info.aof_rewrites || +info.aof_rewrite_in_progress || info.aof_last_bgrewrite_status !== "ok"
        ? health(info.aof_last_bgrewrite_status, info.aof_rewrite_in_progress)
        : "none yet",
    ],
    [
      "Snapshot",
      +info.rdb_saves || +info.rdb_bgsave_in_progress || info.rdb_last_bgsave_status !== "ok"
        ? health(info.rdb_last_bgsave_status, info.rdb_bgsave_in_progress)
        : "none yet",
    ],
    +info.rdb_saves > 0 && ["Saved at", moment(info.rdb_last_save_time * 1000)],
    ["Not yet written", size(+(info.aof_buffer_length ?? 0))],
  ]);
}
