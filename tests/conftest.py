import os
import tempfile

from hypothesis import settings

import cagecount  # noqa: F401  (turns telemetry off)
from tests.support import free_port

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Prefect reads its settings on import. The server starts with the first test that needs it.
PREFECT_HOME = tempfile.TemporaryDirectory()
os.environ.update(PREFECT_HOME=PREFECT_HOME.name, PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api")
os.environ.update(PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL", PREFECT_LOGGING_LEVEL="WARNING")
for name in ("MLFLOW_TRACKING_URI", "CAGECOUNT_SITE"):
    os.environ.pop(name, None)
