// The profile's rows, summed by module or by line.

// The number in h.0.attn, attn_norm-0 or /layers/0/MatMul.
const SIBLING_NUMBER = /([./-])\d+(?=$|[./])/g;

function foldSiblings(module) {
  return module.replace(SIBLING_NUMBER, "$1*");
}

// Costliest first. Rows without a key are left out.
function groupRows(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!key) continue;
    if (!groups.has(key)) groups.set(key, { key, rows: [], ns: 0 });
    const group = groups.get(key);
    group.rows.push(row);
    group.ns += row.wall_ns;
  }
  return [...groups.values()].sort((a, b) => b.ns - a.ns);
}

// The costliest operation or state, with the shapes on which it spent most, and its speed on those.
function topOperation(rows) {
  const [top] = groupRows(rows, (row) => row.operation || `[${row.state}]`);
  const [shaped] = groupRows(top.rows, (row) => row.shapes);
  const rated = (shaped ?? top).rows.filter((row) => row.gflops);
  const work = sum(rated, (row) => row.gflops * row.wall_ns);
  return {
    operation: top.key,
    state: STATES.find((state) => state === top.rows[0].state) ?? "none",
    operationNs: top.ns,
    shapes: shaped?.key,
    gflops: work ? work / sum(rated, (row) => row.wall_ns) : undefined,
  };
}

// `field` is "module" or "line". Names for which fold(name) is the same make one total.
function totalsBy(rows, field, fold = (name) => name) {
  return groupRows(rows, (row) => row[field] && fold(row[field])).map((group) => {
    const members = new Set(group.rows.map((row) => row[field])).size;
    const phases = groupRows(group.rows, (row) => row.phase).map(({ key, ns }) => [key, ns]);
    return {
      name: members > 1 ? group.key : group.rows[0][field],
      members,
      ns: group.ns,
      phases: Object.fromEntries(phases),
      ...topOperation(group.rows),
    };
  });
}
