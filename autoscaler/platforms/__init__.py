"""One adapter for each platform: it reads the platform's objects into the records that policies use."""
