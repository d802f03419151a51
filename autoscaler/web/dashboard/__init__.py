"""Serves `fleetscale dashboard`: the record and each fleet's present state, as pages for a browser.

It runs on the operator's machine, and reads through the same `Reader` as `status` and `why`. `server` routes a request,
`ranges` reads its range of time, `fleet` gathers the answers, and `pages` renders a whole page.

No page waits for a source that hangs. `questions` asks in the background, and `sources` picks what there is by the
page's deadline: the controller's answer, or else status, or else an earlier answer. The page says which, and how old.

`dashboard.js` fetches the page again every 3 s (15 s with over 200 fleets or a range of over 2 hours, at once while it
waits for an answer, and never in a hidden tab) and changes only what differs. It pairs elements by `id`, so give one to
anything that can hold the focus and may move. If an update fails or is 5 s late, the last figures stay, in grey.

A check of Host stops a web site from reading the dashboard through a name that points at loopback, and a content
security policy lets the pages load nothing from elsewhere. Messages that the record withholds are read with the user's
own rights, and `visitors` keeps them from the machine's other users.
"""
