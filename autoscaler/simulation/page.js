// The crosshair. It reads names and values from the page, and writes them back as text only.
(() => {
  const charts = document.getElementById("charts");
  if (!charts) return;
  const tooltip = document.getElementById("tooltip");
  const [start, step, count] = ["start", "step", "count"].map((key) => Number(charts.dataset[key]));
  const valuesOf = (selector) => [...charts.querySelectorAll(selector)].map((path) => JSON.parse(path.dataset.values));
  const [demand = []] = valuesOf("#size .demand");
  const columns = ["size", "spare", "missed"].map((name) => valuesOf(`#${name} .run`));
  const [demandEntry, ...runEntries] = charts.querySelectorAll(".legend li");
  const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
  const figure = (value) => value?.toLocaleString("en-US", { maximumFractionDigits: value < 1 ? 2 : 1 }) ?? "";
  const copyOf = (entry) => [...entry.cloneNode(true).childNodes];
  let shownIndex = 0;

  function tableAt(index) {
    const table = document.createElement("table");
    const addRow = (heading, cells) => {
      const row = table.insertRow();
      row.insertCell().append(...heading);
      row.cells[0].className = "text";
      for (const cell of cells) row.insertCell().textContent = cell;
    };
    const time = new Date((start + index * step) * 1000).toISOString().slice(0, step % 60 ? 19 : 16);
    addRow([`${time.replace("T", " ")} UTC`], ["Servers", "Spare", "Missed"]);
    addRow(copyOf(demandEntry), [figure(demand[index]), "", ""]);
    runEntries.forEach((entry, run) => addRow(copyOf(entry), columns.map((column) => figure(column[run]?.[index]))));
    return table;
  }

  function show(plot, index) {
    shownIndex = clamp(index, 0, count - 1);
    const share = (shownIndex + 0.5) / count;
    charts.style.setProperty("--at", `${share * 100}%`);
    charts.classList.add("pointing");
    tooltip.replaceChildren(tableAt(shownIndex));
    tooltip.hidden = false;
    const x = plot.offsetLeft + share * plot.offsetWidth;
    const beside = share < 0.5 ? x + 14 : x - 14 - tooltip.offsetWidth;
    const left = clamp(beside, 0, charts.clientWidth - tooltip.offsetWidth);
    // With no room beside the crosshair, as on a phone, the tooltip goes above the plot so as not to hide it.
    const top = left === beside ? plot.offsetTop : plot.offsetTop - tooltip.offsetHeight - 4;
    tooltip.style.left = `${left}px`;
    tooltip.style.top = `${clamp(top, -charts.offsetTop, charts.clientHeight - tooltip.offsetHeight)}px`;
  }

  function hide() {
    tooltip.hidden = true;
    charts.classList.remove("pointing");
  }

  for (const plot of charts.querySelectorAll(".plot")) {
    const follow = (event) => {
      const box = plot.getBoundingClientRect();
      show(plot, Math.floor(((event.clientX - box.left) / box.width) * count));
    };
    plot.addEventListener("pointermove", follow);
    plot.addEventListener("pointerdown", follow);
    // A finger leaves as soon as it lifts, and the values should stay to be read.
    plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
    plot.addEventListener("blur", () => charts.querySelector(".plot:hover") || hide());
    plot.addEventListener("keydown", (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (move) show(plot, shownIndex + move * (event.shiftKey ? 10 : 1));
      if (event.key === "Escape") hide();
    });
  }
})();
