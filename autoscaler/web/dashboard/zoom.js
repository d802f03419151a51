// Dragging across a chart shows that stretch of time. A finger moves the crosshair instead.
(() => {
  // A shorter drag is a click.
  const MIN_PIXELS = 8;
  // The plot, and where the drag began: across the window, and in time, since an update may shift the chart.
  let drag = null;

  function axis() {
    const { start, step, count } = document.getElementById("tooltip").dataset;
    return { start: Number(start), seconds: step * count };
  }

  function timeAt(plot, x) {
    const box = plot.getBoundingClientRect();
    const share = Math.max(0, Math.min(1, (x - box.left) / box.width));
    return axis().start + share * axis().seconds;
  }

  // Returns the stretch up to the pointer, or null while it is too short.
  function stretch(event) {
    if (!drag?.plot.isConnected || Math.abs(event.clientX - drag.x) < MIN_PIXELS) return null;
    return [drag.time, timeAt(drag.plot, event.clientX)].sort((one, other) => one - other);
  }

  // It is set on the body, which no update touches.
  function shade(times) {
    document.body.classList.toggle("selecting", Boolean(times));
    if (!times) return;
    const [from, to] = times.map((time) => (100 * (time - axis().start)) / axis().seconds);
    document.body.style.setProperty("--from", `${Math.max(0, from)}%`);
    document.body.style.setProperty("--to", `${to}%`);
  }

  function cancel() {
    drag = null;
    shade(null);
  }

  function zoom([from, to]) {
    const stamp = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");
    const start = Math.floor(from);
    // An axis is rounded outwards, so the whole of one can be a little longer than a range may be.
    const end = Math.min(Math.max(Math.ceil(to), start + 1), start + 14 * 86400);
    const filter = new URLSearchParams(location.search).get("q");
    location.search = `from=${stamp(start)}&to=${stamp(end)}${filter ? `&${new URLSearchParams({ q: filter })}` : ""}`;
  }

  document.addEventListener("pointerdown", (event) => {
    const plot = event.target.closest?.(".plot");
    if (!plot || event.button !== 0 || event.pointerType === "touch" || event.target.closest("a")) return;
    drag = { plot, x: event.clientX, time: timeAt(plot, event.clientX) };
  });
  document.addEventListener("pointermove", (event) => drag && shade(stretch(event)));
  document.addEventListener("pointerup", (event) => {
    const times = stretch(event);
    cancel();
    if (times) zoom(times);
  });
  document.addEventListener("pointercancel", cancel);
  document.addEventListener("keydown", (event) => event.key === "Escape" && cancel());
})();
