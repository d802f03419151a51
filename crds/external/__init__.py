"""Models other projects' resources, as far as we read them."""
