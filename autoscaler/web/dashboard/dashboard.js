// Keeps the page up to date. It fetches its own address again, and changes only what differs, so that the focus,
// the scroll position, what is unfolded and what has been typed all stay.
(() => {
  const byId = (id) => document.getElementById(id);
  const everyMs = () => Number(byId("page").dataset.every) * 1000;
  // An update that is this late makes the page stale. One that takes the second time is given up.
  const [LATE_MS, GIVE_UP_MS] = [5000, 60000];
  let updatedAt = Date.now();
  let title = document.title;
  let failure = "";
  let isFetching = false;
  let timer;

  function update(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
    if (old.open) fresh.open = true;
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    arrange(old, updatedChildren(old, fresh));
  }

  // Pairs each fresh child with the old one of the same id or, if it has none, the next one of its kind.
  function updatedChildren(old, fresh) {
    const kindOf = (node) => `${node.nodeName} ${node.id ?? ""}`;
    const unpaired = new Map();
    for (const node of old.childNodes) {
      if (!unpaired.get(kindOf(node))?.push(node)) unpaired.set(kindOf(node), [node]);
    }
    return [...fresh.childNodes].map((node) => {
      const twin = unpaired.get(kindOf(node))?.shift();
      if (twin) update(twin, node);
      return twin ?? node;
    });
  }

  // A node that is moved loses the focus, so the others move around the one that has it.
  function arrange(parent, children) {
    const wanted = new Set(children);
    for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
    let next = null;
    for (const node of children.reverse()) {
      const isPlaced = node.parentNode === parent && node.nextSibling === next;
      if (!isPlaced && !node.contains(document.activeElement)) parent.insertBefore(node, next);
      next = node;
    }
  }

  function filter(page) {
    const words = (byId("filter")?.value ?? "").toLowerCase().split(/\s+/);
    const rows = [...page.querySelectorAll("#fleets tbody tr")];
    for (const row of rows) {
      const text = [...row.querySelectorAll("th, .tag")].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
    if (rows.length) page.querySelector("#no-match").hidden = rows.some((row) => !row.hidden);
  }

  async function refresh() {
    clearTimeout(timer);
    if (isFetching || document.hidden || !everyMs()) return;
    isFetching = true;
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(GIVE_UP_MS) });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      const cause = fresh.getElementById("cause")?.textContent;
      if (response.ok || (cause && byId("error"))) {
        filter(fresh);
        update(byId("page"), fresh.getElementById("page"));
        title = fresh.title;
        document.dispatchEvent(new Event("redrawn"));
        [updatedAt, failure] = [Date.now(), ""];
      } else {
        failure = cause ?? `The dashboard answered with ${response.status}; its terminal says why.`;
      }
    } catch {
      failure = "The dashboard does not answer. Is `fleetscale dashboard` still running?";
    }
    isFetching = false;
    showAge();
    timer = setTimeout(refresh, everyMs());
  }

  function showAge() {
    const isLate = everyMs() > 0 && Date.now() - updatedAt > everyMs() + LATE_MS;
    const why = failure || (isLate ? "No update has come since." : "");
    const at = byId("page").dataset.at;
    const text = why && (at ? `Stale: this is how it was at ${at}. ${why}` : why);
    if (byId("stale").textContent !== text) byId("stale").textContent = text;
    byId("stale").hidden = !why;
    document.title = (why ? "Stale: " : "") + title;
  }

  document.addEventListener("input", (event) => {
    if (event.target.id !== "filter") return;
    filter(document);
    const address = new URL(location.href);
    if (event.target.value) address.searchParams.set("q", event.target.value);
    else address.searchParams.delete("q");
    history.replaceState(null, "", address);
  });
  document.addEventListener("keydown", (event) => {
    if (event.target.id === "filter") {
      if (event.key === "Enter") document.querySelector("#fleets tbody tr:not([hidden]) a")?.click();
    } else if (event.key === "/" && byId("filter")) {
      event.preventDefault();
      byId("filter").focus();
    }
  });
  // A hidden tab asks for nothing, and catches up when it is shown.
  document.addEventListener("visibilitychange", refresh);

  if (byId("filter")) byId("filter").value = new URLSearchParams(location.search).get("q") ?? "";
  filter(document);
  timer = setTimeout(refresh, everyMs());
  setInterval(showAge, 1000);
})();
