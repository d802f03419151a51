"""Decisions for our own GameServerSet. `plan.plan_set` puts them together."""
