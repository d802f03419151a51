"""Serves `fleetscale dashboard`: the record and each fleet's present state, as pages for a browser."""
