const grouped = document.getElementById("grouped");
const collator = new Intl.Collator("en", {numeric: true});

function makeSortable(table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const titles = [...table.tHead.lastElementChild.cells];

  function show() {
    const groups = new Map();
    for (const row of rows) {
      const name = grouped.checked && row.dataset.group || "";
      groups.set(name, groups.get(name) ?? []).get(name).push(row);
    }
    body.replaceChildren();
    for (const [name, members] of groups) {
      if (groups.size > 1) {
        const heading = Object.assign(body.insertRow(), {className: "group"});
        Object.assign(heading.insertCell(), {colSpan: titles.length, textContent: name || "other"});
      }
      body.append(...members);
    }
  }

  titles.forEach((title, column) => title.querySelector("button")?.addEventListener("click", () => {
    const sign = title.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    titles.forEach(each => each.removeAttribute("aria-sort"));
    title.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort((first, second) => {
      const [a, b] = [first.cells[column], second.cells[column]];
      return sign * (a.dataset.value ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent));
    });
    show();
  }));
  grouped.addEventListener("change", show);
  show();
}

document.querySelectorAll("table.sortable").forEach(makeSortable);
