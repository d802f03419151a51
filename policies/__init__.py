"""Makes every decision. Nothing here does I/O, reads a clock or draws a random number.

A platform's objects arrive as small records: `servers` and `targets`. `census` keeps running totals over the servers,
and a `snapshot` joins a target with its own. A `scaler` turns snapshots into a `decision`, with the policies of `rules`
and a platform's strategy from `scale_down`. `retire`, `rollout`, `handoff` and `pools` plan the writes that go with it.
The controller, the dry run and the simulator all call this same code, and give it the time.
"""
