"""Classifies each platform's servers, and works out which of them a scale-down removes."""
