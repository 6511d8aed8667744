// A sortable table that shows its first rows, and more on request.
//
// A column has a `title`, and value(row), a number or a string to sort by; rows without one come
// last. It may have cell(row) to show something other than the value, a `width` in pixels, and
// `number` to align right. Rows start in falling order of a column marked `sorted`, if any.

const MORE_ROWS = 100;
const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

class Table {
  constructor(parent, columns, firstRows) {
    this.columns = columns;
    this.firstRows = firstRows;
    this.sortedBy = columns.find((column) => column.sorted);
    this.falling = true;
    this.headers = columns.map((column) => this.header(column));
    this.body = element("tbody");
    this.more = element("button.more");
    this.more.addEventListener("click", () => {
      this.limit += MORE_ROWS;
      this.draw();
    });
    const table = element("table", element("thead", element("tr", ...this.headers)), this.body);
    parent.append(element("div", element("div.table", table), this.more));
  }

  show(rows) {
    this.rows = rows;
    this.limit = this.firstRows;
    this.draw();
  }

  header(column) {
    const header = element(column.number ? "th.number" : "th", element("button", column.title));
    if (column.width) header.style.width = `${column.width}px`;
    header.addEventListener("click", () => {
      const isText = this.rows.some((row) => typeof column.value(row) === "string");
      this.falling = column === this.sortedBy ? !this.falling : !isText;
      this.sortedBy = column;
      this.draw();
    });
    return header;
  }

  compare(one, other) {
    const [a, b] = [this.sortedBy.value(one), this.sortedBy.value(other)];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    const order = typeof a === "string" ? NATURAL_ORDER.compare(a, b) : a - b;
    return this.falling ? -order : order;
  }

  cell(column, row) {
    const value = column.value(row);
    const content = value !== undefined && (column.cell?.(row) ?? String(value));
    const cell = element(column.number ? "td.number" : "td", content);
    if (typeof value === "string") cell.title = printable(value); // it may be clipped
    return cell;
  }

  draw() {
    const sorted = this.sortedBy ? [...this.rows].sort((a, b) => this.compare(a, b)) : this.rows;
    const shown = sorted.slice(0, this.limit);
    const cellsOf = (row) => this.columns.map((column) => this.cell(column, row));
    this.body.replaceChildren(...shown.map((row) => element("tr", ...cellsOf(row))));

    const direction = this.falling ? "descending" : "ascending";
    this.headers.forEach((header, index) => {
      header.ariaSort = this.columns[index] === this.sortedBy ? direction : null;
    });

    const left = this.rows.length - shown.length;
    this.more.hidden = !left;
    this.more.textContent =
      left > MORE_ROWS
        ? `Show ${MORE_ROWS} more of ${formatCount(this.rows.length, "row")}`
        : `Show ${formatCount(left, "more row")}`;
  }
}

function timeColumn(title, value) {
  return { title, value, cell: (row) => formatTime(value(row)), number: true, width: 70 };
}
