"use strict";

/* Search, filter and sort. Without scripts the whole table shows, and stories still open. */
function enliven(section) {
  const PAGE = 15;
  const find = (selector) => section.querySelector(selector);
  const [search, status, more, body] = ["input", "select", "#more", "tbody"].map(find);
  const rows = [...body.rows];
  const collator = new Intl.Collator("en", { numeric: true });
  let shown = PAGE;

  function show(count = PAGE) {
    shown = count;
    const terms = search.value.toLowerCase().split(/\s+/);
    let matches = 0;
    for (const row of body.rows) {
      const text = row.textContent.toLowerCase();
      const fits =
        terms.every((term) => text.includes(term)) && [row.dataset.status, ""].includes(status.value);
      row.hidden = !fits || ++matches > shown;
    }
    more.hidden = matches <= shown;
    find("output").value = `${matches.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  }

  function sortBy(header) {
    const numeric = header.classList.contains("figure");
    const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = descending ? "descending" : "ascending";
    const key = (row) => {
      const cell = row.cells[header.cellIndex];
      return cell.dataset.key ?? cell.textContent.trim();
    };
    const compare = numeric ? (a, b) => a - b : collator.compare;
    const emptyLast = (a, b) => (a === "") - (b === "");
    const order = (a, b) => emptyLast(a, b) || (descending ? compare(b, a) : compare(a, b));
    body.append(...rows.toSorted((a, b) => order(key(a), key(b))));
    show();
  }

  find("form").addEventListener("input", () => show());
  find("form").addEventListener("submit", (event) => event.preventDefault());
  find("thead").addEventListener("click", (event) => sortBy(event.target.closest("th")));
  more.addEventListener("click", () => show(shown * 5));
  for (const tile of document.querySelectorAll(".tile")) {
    tile.addEventListener("click", () => {
      [search.value, status.value] = ["", tile.dataset.status];
      show();
    });
  }
  show();
}

if (document.querySelector("#links table")) enliven(document.querySelector("#links"));
