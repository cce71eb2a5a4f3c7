"""The production services: as containers, and as plain processes on loopback."""
