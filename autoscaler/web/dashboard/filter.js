// The filter of the list of fleets. Its text is `q` in the address, which every link and form passes on, so that it
// is still there on the way back to the list.
(() => {
  const text = () => new URLSearchParams(location.search).get("q") ?? "";

  // A word matches any part of a name, but only the start of a tag or a cause.
  function matches(row, word) {
    return row.dataset.names.includes(word) || ` ${row.dataset.words}`.includes(` ${word}`);
  }

  function hideRows(page) {
    const words = text().toLowerCase().split(/\s+/);
    const rows = [...page.querySelectorAll("#fleets tbody tr")];
    for (const row of rows) row.hidden = !words.every((word) => matches(row, word));
    if (rows.length) page.querySelector("#no-match").hidden = rows.some((row) => !row.hidden);
  }

  function withText(address, value) {
    const [path, query = ""] = address.split("?");
    const parts = query.split("&").filter((part) => part && !part.startsWith("q="));
    if (value) parts.push(new URLSearchParams({ q: value }));
    return parts.length ? `${path}?${parts.join("&")}` : path;
  }

  function apply(page) {
    const value = text();
    hideRows(page);
    for (const link of page.querySelectorAll("a[href^='/'], a[href^='?']")) {
      link.setAttribute("href", withText(link.getAttribute("href"), value));
    }
    const field = page.getElementById("filter");
    if (field) field.defaultValue = value;
  }

  document.addEventListener("input", (event) => {
    if (event.target.id !== "filter") return;
    history.replaceState(null, "", withText(location.pathname + location.search, event.target.value));
    apply(document);
  });
  document.addEventListener("keydown", (event) => {
    if (event.target.id === "filter") {
      if (event.key === "Enter") document.querySelector("#fleets tbody tr:not([hidden]) a")?.click();
    } else if (event.key === "/" && document.getElementById("filter")) {
      event.preventDefault();
      document.getElementById("filter").focus();
    }
  });
  document.addEventListener("formdata", (event) => text() && event.formData.set("q", text()), true);
  document.addEventListener("fetched", (event) => apply(event.detail));
  apply(document);
})();
