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

// One pixel stands for one cell, which is shaded as in the table: by the root of its share of the row.
function drawMatrix(canvas) {
  const {names, cells} = JSON.parse(canvas.dataset.matrix);
  const size = names.length;
  const counts = new Map();
  const totals = new Array(size).fill(0);
  for (let i = 0; i < cells.length; i += 3) {
    counts.set(cells[i] * size + cells[i + 1], cells[i + 2]);
    totals[cells[i]] += cells[i + 2];
  }
  const image = new ImageData(size, size);
  for (const [cell, count] of counts) {
    const row = Math.floor(cell / size);
    const colour = cell % size === row ? [47, 114, 217] : [230, 85, 30];
    image.data.set([...colour, 255 * Math.min(1, 1.5 * Math.sqrt(count / totals[row]))], 4 * cell);
  }
  canvas.width = canvas.height = size;
  canvas.style.width = size * Math.max(2, Math.floor(540 / size)) + "px";
  canvas.getContext("2d").putImageData(image, 0, 0);

  canvas.addEventListener("pointermove", event => {
    const box = canvas.getBoundingClientRect();
    const [row, column] = [event.clientY - box.top, event.clientX - box.left].map(
      offset => Math.max(0, Math.min(size - 1, Math.floor(size * offset / box.width))));
    const verdict = row === column ? "right" : `taken for “${names[column]}”`;
    canvas.closest(".overview").querySelector("output").textContent =
      `“${names[row]}”: ${counts.get(row * size + column) ?? 0} of ${totals[row]} ${verdict}`;
  });
}

document.querySelectorAll("canvas[data-matrix]").forEach(drawMatrix);

// Pointing at a class, in the legend or on a map, fades the other classes in all of them.
for (const group of document.querySelectorAll("#maps article")) {
  const parts = group.querySelectorAll("[data-class]");
  const pick = name => parts.forEach(part => part.classList.toggle("faded", name !== undefined && part.dataset.class !== name));
  for (const type of ["pointerover", "focusin"]) group.addEventListener(type, event => pick(event.target.closest("[data-class]")?.dataset.class));
  for (const type of ["pointerleave", "focusout"]) group.addEventListener(type, () => pick());
}
