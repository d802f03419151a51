"""Turns a release's status into the one view of it that people are shown, for sets and Fleets alike.

`release status`, `status`, `why`, `what-if` and the dashboard all print a `ReleaseNow`, which `view` defines and
`describe` makes, with the matches from `evidence` and the commands from `steps`. It is made from status alone, so it is
the same with the controller down. What the release waits for is the controller's own sentence, and nothing is judged
again here. The next release replaces that status, so the record gets a failed one in words, as a mark, and
`past` picks those out for `why`.

Whoever can read the record can read the view, so it holds no template, query or address.
"""
