"""How each platform classifies its servers, and which of them a scale-down removes."""
