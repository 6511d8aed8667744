// Wall time by state, by phase, by what it waits for and by thread.

const STATES = ["operation", "python", "native", "blocked", "preempted"];
const PHASES = ["data", "forward", "backward", "optimizer", "compile"];
const WAIT_NAMES = new Map([
  ["gil", "the GIL"],
  ["lock", "a lock"],
  ["sleep", "a timer (sleep)"],
  ["io", "I/O"],
  ["poll", "a poll"],
  ["child", "a child process"],
  ["page_fault", "a page fault"],
  ["stopped", "SIGCONT"],
  ["other", "something else"],
]);

function partsOf(names, times) {
  const parts = names.map((name) => ({ color: name, label: name, ns: times[name] }));
  return parts.filter((part) => part.ns > 0);
}

function phaseParts(phases, wallNs) {
  const parts = partsOf(PHASES, phases);
  const rest = wallNs - sum(parts, (part) => part.ns);
  return rest > 0 ? [...parts, { color: "none", label: "no phase", ns: rest }] : parts;
}

function showSplit(parent, parts, wallNs) {
  const items = parts.map(({ color, label, ns }) =>
    legendItem(color, label, formatShare(ns, wallNs)),
  );
  parent.append(stackedBar(parts, { labelled: true }), element("ul.legend", ...items));
}

function showWaits(parent, profile) {
  const columns = [
    {
      title: "Blocked, waiting for",
      value: (row) => WAIT_NAMES.get(row.wait) ?? row.wait,
      width: 145,
    },
    { title: "Line", value: (row) => row.line, cell: (row) => lineElement(row.line) },
    {
      title: "Share",
      value: (row) => row.wall_ns,
      cell: (row) => formatShare(row.wall_ns, profile.wall_ns),
      number: true,
      sorted: true,
      width: 68,
    },
    timeColumn("Time", (row) => row.wall_ns),
  ];
  new Table(parent, columns, 3).show(profile.waits);
}

function showWallTime(profile) {
  const section = document.querySelector("#wall-time");
  const [states, phases, waits] = section.querySelector(".content").children;
  const wallNs = profile.wall_ns;
  if (!wallNs) return showEmpty(section, "No samples were taken.");

  const counted = profile.threads.filter((thread) => !thread.background).length;
  const background = profile.threads.length - counted;
  const leftOut = background ? `, without ${formatCount(background, "background thread")}` : "";
  setNote(section, `${formatTime(wallNs)} in ${formatCount(counted, "thread")}${leftOut}`);

  showSplit(states, partsOf(STATES, profile.states), wallNs);
  if (!partsOf(PHASES, profile.phases).length) phases.remove();
  else showSplit(phases, phaseParts(profile.phases, wallNs), wallNs);
  if (!profile.waits.length) waits.remove();
  else showWaits(waits, profile);
}

function stateColumn(state) {
  const ns = (thread) => thread.states[state] ?? 0;
  return {
    title: state[0].toUpperCase() + state.slice(1),
    value: (thread) => ns(thread) / (thread.wall_ns || 1),
    cell: (thread) => formatShare(ns(thread), thread.wall_ns),
    number: true,
    width: 92,
  };
}

function showThreads(profile) {
  const section = document.querySelector("#threads");
  const threads = profile.threads.filter((thread) => !thread.background);
  if (threads.length < 2) return section.remove();

  const hasHosts = threads.some((thread) => thread.hostname);
  const columns = [
    { title: "Thread", value: (thread) => thread.name },
    hasHosts && { title: "Host", value: (thread) => thread.hostname },
    { title: "PID", value: (thread) => thread.pid, number: true, width: 80 },
    { title: "TID", value: (thread) => thread.tid, number: true, width: 80 },
    { ...timeColumn("Time", (thread) => thread.wall_ns), sorted: true },
    {
      title: "States",
      value: stateColumn("operation").value,
      cell: (thread) => stackedBar(partsOf(STATES, thread.states)),
      width: 180,
    },
    ...STATES.map(stateColumn),
  ];
  setNote(section, "Shares are of each thread's own time");
  new Table(section.querySelector(".content"), columns.filter(Boolean), 10).show(threads);
}
