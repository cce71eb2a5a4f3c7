"""Prefect flows, their deployments, and the command line."""

import logging

import cagecount  # noqa: F401  (turns telemetry off before Prefect is imported)

logging.getLogger("cagecount").setLevel(logging.INFO)
