"""Plans what to create, drain, update and remove in one of our GameServerSets."""
