"""The arithmetic of each policy type, and the walk over a policy's tree."""
