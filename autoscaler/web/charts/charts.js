// The crosshair. It reads each interval's texts from the tooltip's cells, and writes them back as text only.
(() => {
  const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
  const byId = (id) => document.getElementById(id);
  const count = () => Number(byId("tooltip").dataset.count);
  // The plot that has the crosshair, if any, and the time that it was last on. An update shifts a live chart, and the
  // crosshair then stays with its time, unless a mouse holds it in place.
  let shownPlot = null;
  let shownTime = Infinity;
  let mouseIndex = null;

  function indexOf(time) {
    const { start, step } = byId("tooltip").dataset;
    return Math.floor((time - start) / step);
  }

  function show(plot, index) {
    const [charts, tooltip] = [byId("charts"), byId("tooltip")];
    const shownIndex = clamp(index, 0, count() - 1);
    shownPlot = plot;
    shownTime = Number(tooltip.dataset.start) + (shownIndex + 0.5) * tooltip.dataset.step;
    const share = (shownIndex + 0.5) / count();
    charts.style.setProperty("--at", `${share * 100}%`);
    charts.classList.add("pointing");
    for (const cell of tooltip.querySelectorAll("[data-texts]")) {
      cell.textContent = JSON.parse(cell.dataset.texts)[shownIndex] ?? "";
    }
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
    shownPlot = null;
    mouseIndex = null;
    if (!byId("tooltip")) return;
    byId("tooltip").hidden = true;
    byId("charts").classList.remove("pointing");
  }

  // The document listens, since a page may get its charts later.
  function onPlot(type, handle) {
    document.addEventListener(type, (event) => event.target.matches?.(".plot, .plot *") && handle(event), true);
  }

  function follow(event) {
    const plot = event.target.closest(".plot");
    const box = plot.getBoundingClientRect();
    const index = Math.floor(((event.clientX - box.left) / box.width) * count());
    mouseIndex = event.pointerType === "touch" ? null : index;
    show(plot, index);
  }

  onPlot("pointermove", follow);
  onPlot("pointerdown", follow);
  // A finger leaves as soon as it lifts, and the values should stay to be read.
  onPlot("pointerleave", (event) => event.pointerType === "touch" || event.target !== shownPlot || hide());
  onPlot("focus", (event) => event.target.matches(".plot:focus-visible") && show(event.target, indexOf(shownTime)));
  onPlot("blur", () => document.querySelector(".plot:hover") || hide());
  onPlot("keydown", (event) => {
    if (event.key === "Escape") hide();
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -count(), End: count() }[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    mouseIndex = null;
    show(event.target.closest(".plot"), Math.min(indexOf(shownTime), count()) + move * (event.shiftKey ? 10 : 1));
  });
  // A page that has put new values into its charts says so.
  document.addEventListener("redrawn", () => shownPlot?.isConnected && show(shownPlot, mouseIndex ?? indexOf(shownTime)));
})();
