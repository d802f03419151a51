// Keeps the page up to date. It fetches its own address again, and changes only what differs, so that the focus,
// the scroll position, what is unfolded and what has been typed all stay.
(() => {
  const byId = (id) => document.getElementById(id);
  const everyMs = () => Number(byId("page").dataset.every) * 1000;
  // An update that is this late makes the page stale. One that takes the second time is given up.
  const [LATE_MS, GIVE_UP_MS] = [5000, 60000];
  // Through the browser's cache, a reload would queue behind an update of the same address.
  const UPDATE = { cache: "no-store", headers: { "X-Update": "1" } };
  const NO_UPDATE = "No update has come since.";
  // A page that still waits for its first answer asks again after this long. The server then holds the request.
  const SOON_MS = 50;
  const nextMs = () => (byId("page").hasAttribute("data-waiting") && !failure ? SOON_MS : everyMs());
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
    const isKept = old.hasAttribute("data-keep") || (old.open && old.hasAttribute("data-keep-open"));
    if (isKept || old.isEqualNode(fresh)) return;
    if (old.nodeName === "DETAILS") fresh.open = old.open;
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

  async function refresh() {
    clearTimeout(timer);
    if (isFetching || document.hidden || !everyMs()) return;
    isFetching = true;
    try {
      const response = await fetch(location.href, { ...UPDATE, signal: AbortSignal.timeout(GIVE_UP_MS) });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      const cause = fresh.getElementById("cause")?.textContent;
      // Figures are not given up for a page that has none.
      if (response.ok || (fresh.getElementById("page") && !byId("page").dataset.at)) {
        document.dispatchEvent(new CustomEvent("fetched", { detail: fresh }));
        update(byId("page"), fresh.getElementById("page"));
        title = fresh.title;
        document.dispatchEvent(new Event("redrawn"));
        [updatedAt, failure] = [Date.now(), ""];
      } else {
        failure = cause ?? (fresh.getElementById("outage") ? NO_UPDATE : `The dashboard answered with ${response.status}; its terminal says why.`);
      }
    } catch {
      failure = "The dashboard does not answer. Is the command “fleetscale dashboard” still running?";
    }
    isFetching = false;
    showAge();
    timer = setTimeout(refresh, nextMs());
  }

  function showAge() {
    const isLate = everyMs() > 0 && Date.now() - updatedAt > everyMs() + LATE_MS;
    const why = failure || (isLate ? NO_UPDATE : "");
    const at = byId("page").dataset.at;
    const text = why && (at ? `Stale: this is how it was at ${at}. ${why}` : why);
    if (byId("stale").textContent !== text) byId("stale").textContent = text;
    byId("stale").hidden = !why;
    document.title = (why && !title.startsWith("Stale: ") ? "Stale: " : "") + title;
  }

  // A hidden tab asks for nothing, and catches up when it is shown.
  document.addEventListener("visibilitychange", refresh);

  timer = setTimeout(refresh, nextMs());
  setInterval(showAge, 1000);
})();
