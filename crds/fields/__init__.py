"""Models the blocks of fields that our resources are made of."""
