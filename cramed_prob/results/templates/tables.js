const collator = new Intl.Collator(undefined, { numeric: true });

function sortRows(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compareText = (a, b) => sign * collator.compare(a.textContent, b.textContent);
  const compareValues = (a, b) => {
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
    // Missing values go last in either direction.
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
  };
  const cells = Array.from(body.rows, (row) => row.cells[heading.cellIndex]);
  cells.sort(heading.classList.contains("text") ? compareText : compareValues);
  body.append(...cells.map((cell) => cell.parentNode));
}

function filterRows(input) {
  const query = input.value.trim().toLowerCase();
  for (const row of input.parentNode.querySelector("tbody").rows) {
    const name = row.cells[0];
    row.hidden = !`${name.textContent} ${name.title}`.toLowerCase().includes(query);
  }
}

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => sortRows(heading));
}
for (const input of document.querySelectorAll(".searchable input")) {
  input.addEventListener("input", () => filterRows(input));
}
