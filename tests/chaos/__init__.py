"""`make chaos`: scales a platform up and down under faults, and checks from outside that no match loses its server.

For each platform it starts a control plane, a leader and a standby. It moves a buffer of up to 200 servers through
large scale-downs, with growth and bursts of claims in the middle of them. Meanwhile it silences and breaks watches,
refuses writes or loses their answers, kills or pauses the leader, and restarts the API server. Its matchmakers claim
servers as the manual says.

On a Fleet and on our sets, servers are also cordoned, by an operator and by the rules of `retire` that drop nobody, and
no label may be lost. `surplus` has no part in it, since the policy is a Buffer. With `--pool`, the autoscaler is in a
pool with headroom and `repack`, whose budget keeps changing and is often under the servers in use.

`run` sets a run up. `scenario` moves the buffer, `matchmaker` claims servers, and `faults` disturbs the controller.
`view` watches the platform, `ledger` judges each claim, and `report` says what happened and whether it passed.
`mixed` is a second kind of run, with the same faults, ledger and matchmaker, in which every feature is used at once.
"""
