"""`make chaos`: scales a platform up and down under faults, and checks from outside that no match loses its server.

`run` sets a run up. `scenario` moves the buffer, `matchmaker` claims servers, and `faults` disturbs the controller.
`view` watches the platform, `ledger` judges each claim, and `report` says what happened and whether it passed.
`mixed` is a second kind of run, with the same faults, ledger and matchmaker, in which every feature is used at once.
"""
