#include "report/page/parts.hpp"

namespace reelmark {

const std::string_view page_style = R"css(
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5b6577; --rule: #dde1e8; --paper: #fff; --wash: #f4f6f9; --accent: #2563c9; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --soft: #9aa4b5; --rule: #343b48; --paper: #161a21; --wash: #1f242e; --accent: #6ea3f5; }
}
body { margin: 0 auto; max-width: 1180px; padding: 0 24px 48px; font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 28px; border-bottom: 1px solid var(--rule); }
h1 { font-size: 22px; }
h2 { font-size: 18px; margin: 28px 0 8px; }
h3 { font-size: 15px; margin: 24px 0 0; }
a { color: var(--accent); text-decoration: none; }
nav a { margin-right: 18px; }
p { margin: 2px 0 8px; }
.remark, summary { color: var(--soft); }
.caveat { border-left: 3px solid #d98a1f; padding-left: 8px; }
#failed h2 { color: #cf3b3b; }
.scrolls { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 20px 4px 6px; text-align: left; border-bottom: 1px solid var(--rule); }
td[data-value] { white-space: nowrap; }
th button { all: unset; cursor: pointer; }
th button:focus-visible { outline: 2px solid var(--accent); }
th[aria-sort=ascending] button::after { content: " \25B4"; }
th[aria-sort=descending] button::after { content: " \25BE"; }
th.factor { border-left: 6px solid var(--paper); background: var(--wash); }
tr.group td { background: var(--wash); color: var(--soft); font-size: 12px; font-weight: 600; }
.interval { position: relative; width: 200px; height: 10px; }
.interval i { position: absolute; top: 3px; height: 4px; background: var(--accent); opacity: .35; }
.interval b { position: absolute; width: 10px; height: 10px; margin-left: -5px; border-radius: 5px; background: var(--accent); }
details { margin: 6px 0; }
details details { margin-left: 16px; }
summary { cursor: pointer; }
pre { background: var(--wash); padding: 8px; overflow-x: auto; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(330px, 1fr)); gap: 16px 28px; }
figure { margin: 0; }
figcaption { font-weight: 600; }
figure ul { margin: 0 0 0 44px; padding: 0; display: flex; flex-wrap: wrap; gap: 0 14px; list-style-position: inside; font-size: 12px; }
figure li span { color: var(--ink); }
svg text { fill: var(--soft); font-size: 11px; }
svg .grid { stroke: var(--rule); }
svg polyline { fill: none; stroke: currentColor; stroke-width: 2; }
svg polygon { fill: currentColor; opacity: .12; }
svg circle { fill: currentColor; }
.series-0 { color: #2f72d9; } .series-1 { color: #e0791c; } .series-2 { color: #1c9c6b; } .series-3 { color: #cc4a8f; }
.series-4 { color: #8661d1; } .series-5 { color: #2aa8c4; } .series-6 { color: #a8921a; } .series-7 { color: #8a8f99; }
)css";

const std::string_view page_script = R"js(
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
)js";

}  // namespace reelmark
