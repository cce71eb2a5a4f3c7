"""Prefect flows, their deployments, and the command line."""

import cagecount  # noqa: F401  (turns telemetry off before Prefect is imported)
