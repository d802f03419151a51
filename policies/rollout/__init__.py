"""Plans for our own GameServerSet: what to create, drain, update and remove."""
