"""Records what happens to each autoscaler, finds its shortages, and looks up why its servers do not come."""
