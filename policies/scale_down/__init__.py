"""Works out which servers a scale-down removes, and how far a target can shrink without harming one in use.

Policies and stages don't know which platform they size. They ask a `ScaleDownStrategy`, which `strategies` picks for
the target. There is one for each way in which victims are chosen: `fleet` predicts Agones's choice, `gameserverset`
chooses freely, and `workload` chooses and hands its victims to another controller. All three start from the roles of
`policies.model.roles`, and add only their platform's order and limits.
"""
