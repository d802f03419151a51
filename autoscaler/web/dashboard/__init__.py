"""Serves `fleetscale dashboard`: the record and each fleet's present state, as pages for a browser.

It runs on the operator's machine, and reads through the same `Reader` as `status` and `why`, so it shows what status
holds when no controller can be reached. `server` routes a request, `ranges` reads its range of time, `fleet` gathers
the answers, and `pages` renders a whole page. `dashboard.js` fetches that page again every 3 s (15 s with over 200
fleets or a range of over 2 hours, and never in a hidden tab) and changes only what differs. It pairs elements by `id`,
so give one to anything that can hold the focus and may move. If an update fails or is 5 s late, the last figures stay,
in grey. A check of Host stops a web site from reading the dashboard through a name that points at loopback, and a
content security policy lets the pages load nothing from elsewhere.
"""
