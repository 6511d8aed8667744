// The table of a distributed job's ranks.

function rankShareColumn(title, key) {
  return {
    title,
    value: (rank) => (key in rank ? rank[key] / (rank.wall_ns || 1) : undefined),
    cell: (rank) => formatShare(rank[key], rank.wall_ns),
    number: true,
    width: 110,
  };
}

function showRanks({ ranks, job_size: size, collective_stride: stride }) {
  const section = document.querySelector("#ranks");
  if (!ranks.length) return section.remove();

  const columns = [
    { title: "Rank", value: (rank) => rank.rank, number: true, width: 60 },
    { title: "Host", value: (rank) => rank.host },
    { title: "PID", value: (rank) => rank.pid, number: true, width: 80 },
    { title: "Collectives", value: (rank) => rank.collectives, number: true, width: 110 },
    rankShareColumn("In them", "collective_ns"),
    rankShareColumn("Waiting", "waiting_ns"),
    { ...rankShareColumn("Late", "late_ns"), sorted: true },
  ];
  const notes = [
    "Shares are of each rank's own time",
    ranks.length < size && `only ${GROUPED.format(ranks.length)} of ${formatCount(size, "rank")}`,
    stride && `estimated from 1 in ${formatCount(stride, "collective")}`,
  ];
  setNote(section, notes.filter(Boolean).join("; "));
  new Table(section.querySelector(".content"), columns, 8).show(ranks);
}
