FROM python:3.11.14-slim-bookworm

COPY requirements.lock /source/
RUN pip install --no-cache-dir --no-deps --requirement /source/requirements.lock
COPY pyproject.toml README.md /source/
COPY components /source/components
COPY flows /source/flows
COPY configs /source/configs
RUN pip install --no-cache-dir --no-deps /source && useradd --uid 1000 cagecount

ENV HOME=/tmp CAGECOUNT_SITE=/site \
    DO_NOT_TRACK=1 MLFLOW_DISABLE_TELEMETRY=true PREFECT_SERVER_ANALYTICS_ENABLED=false
USER cagecount
WORKDIR /tmp
CMD ["cagecount", "serve"]
