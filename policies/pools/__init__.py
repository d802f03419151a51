"""What the autoscalers of a FleetPool share: a budget, the room on their nodes, and headroom."""
