# The production shape. See docs/deployment.md. Every secret must be set in infra/.env, and ports bind loopback.
name: cagecount

x-service: &service
  restart: unless-stopped
x-check: &check
  interval: 10s
  timeout: 5s
  retries: 30
x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: cagecount
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?set it in infra/.env}
x-cagecount: &cagecount
  <<: *service
  image: cagecount:0.1.0
  pull_policy: build
  build: {context: .., dockerfile: infra/Dockerfile}
  init: true
x-client: &client
  <<: *cagecount
  environment:
    <<: *s3-keys
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in infra/.env}
    PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in infra/.env}
    LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?set it in infra/.env}
  env_file: [{path: .env, required: false}] # for what site.yaml takes from the environment
  user: ${SITE_OWNER:-1000:1000}
  volumes: ["${SITE:?set it to the site's folder in infra/.env}:/site"]
  depends_on:
    mlflow: {condition: service_healthy}
    prefect: {condition: service_healthy}

services:
  postgres:
    <<: *service
    image: postgres:18.1
    environment:
      POSTGRES_USER: cagecount
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in infra/.env}
    configs: [{source: databases, target: /docker-entrypoint-initdb.d/databases.sql}]
    volumes: ["postgres:/var/lib/postgresql"]
    ports: ["127.0.0.1:5433:5432"]
    healthcheck: {<<: *check, test: [CMD, pg_isready, --host, 127.0.0.1, --username, cagecount]}

  s3:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    # Its filer, master and volumes ask for no keys, so they listen only inside the container.
    command: server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port=9000 -s3.port.iceberg=0 -volume.max=0 -master.volumeSizeLimitMB=4096 -master.telemetry=false
    environment: *s3-keys
    volumes: ["s3:/data"]
    ports: ["127.0.0.1:9000:9000"]
    healthcheck: {<<: *check, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9000/healthz"]}

  bucket:
    <<: *cagecount
    restart: on-failure
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3", endpoint_url="http://s3:9000")
        s3.list_buckets()["Buckets"] or s3.create_bucket(Bucket="cagecount")
    environment: *s3-keys
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    <<: *cagecount
    command: mlflow server --host 0.0.0.0 --port 5000 --workers 1 --artifacts-destination s3://cagecount/mlflow
    environment:
      <<: *s3-keys
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://cagecount:${POSTGRES_PASSWORD}@postgres/mlflow
      MLFLOW_S3_ENDPOINT_URL: http://s3:9000
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:*,localhost:*
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5001:5000"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  prefect:
    <<: *cagecount
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://cagecount:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4201/api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
    ports: ["127.0.0.1:4201:4200"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
    depends_on:
      postgres: {condition: service_healthy}

  label-studio:
    <<: *service
    image: heartexlabs/label-studio:1.23.2
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?set it to an email address in infra/.env}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?set it in infra/.env}
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY}
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
    volumes: ["label-studio:/label-studio/data"]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *check
      test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/health')"]

  # The nightly schedules
  scheduler:
    <<: *client
    command: cagecount serve

  # The trainings, if site.yaml has a training_pool
  worker:
    <<: *client
    command: cagecount worker

configs:
  databases:
    content: |
      CREATE DATABASE mlflow;
      CREATE DATABASE optuna;
      CREATE DATABASE prefect;

volumes:
  postgres:
  s3:
  label-studio:
