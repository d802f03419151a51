"""Cordons, uncordons and removes servers, as `policies.retire` plans it."""
