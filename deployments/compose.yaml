# PostgreSQL, Prefect, vLLM and Pagemill's workers on one GPU machine. See docs/cluster.md.
name: pagemill

x-image: &image
  image: pagemill
  pull_policy: build
  build:
    context: ..
    dockerfile: deployments/Dockerfile

x-client: &client
  <<: *image
  environment: &environment
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_UI_URL: ${PREFECT_UI_URL:-http://localhost:4200}
    PREFECT_API_AUTH_STRING: &login ${PREFECT_API_AUTH_STRING:?set it to user:password}
    PAGEMILL_WORK_POOL: pagemill
    PAGEMILL_SERVER: http://vllm:8000/v1
    PAGEMILL_API_KEY: &key ${PAGEMILL_API_KEY:?set it to a secret for vLLM}
    # Without a value, each is passed on only if it is set.
    PAGEMILL_GPU_LIMIT:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
  depends_on:
    prefect:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?set it to a secret}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=prefect]
      interval: 5s
      retries: 24

  prefect:
    <<: *image
    restart: unless-stopped
    command: [prefect, server, start, --host=0.0.0.0, --port=4200]
    environment:
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: postgres
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: *password
      PREFECT_SERVER_API_AUTH_STRING: *login
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
      # Leases kept in memory would be lost in a restart.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_TASKS_TAG_CONCURRENCY_SLOT_WAIT_SECONDS: "0.5"
      # A page is a task run and three events: write them in batches, and keep events briefly.
      PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE: "200"
      PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL: "2"
      PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE: "200"
      PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL: "2"
      PREFECT_SERVER_EVENTS_RETENTION_PERIOD: PT6H
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:4200:4200
    volumes:
      - prefect:/home/pagemill/.prefect
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.urlopen("http://127.0.0.1:4200/api/health")
      interval: 10s
      start_period: 2m
    depends_on:
      postgres:
        condition: service_healthy

  vllm:
    image: vllm/vllm-openai:v0.35.0
    restart: unless-stopped
    ipc: host
    # The launcher's flags, and a copy of the model on each GPU, unless GPUS gives a number.
    entrypoint:
      - sh
      - -c
      - >-
        model=$$1; shift; exec vllm serve "$$model" $$(python3 -m pagemill_flags) "$$@"
        --data-parallel-size="$${GPUS:-$$(nvidia-smi --query-gpu=index --format=csv,noheader | wc -l)}"
      - sh
    command:
      - ${MODEL:-allenai/olmOCR-2-7B-1025-FP8}
      - --host=0.0.0.0
      - --port=8000
      # By itself, vLLM asks for its key only under /v1 and a few other prefixes.
      - --middleware=pagemill_guard.RequireKey
      - --max-model-len=${MAX_MODEL_LEN:-16384}
      - '--limit-mm-per-prompt={"image":1,"video":0}'
    environment:
      VLLM_API_KEY: *key
      PYTHONPATH: /opt/pagemill-middleware
      GPUS:
      # Its default of 600 s includes the model's download.
      VLLM_ENGINE_READY_TIMEOUT_S: "86400"
      VLLM_USE_FLASHINFER_SAMPLER: "0"
      VLLM_NO_USAGE_STATS: "1"
      DO_NOT_TRACK: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
      HF_TOKEN:
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:8000:8000
    volumes:
      - models:/root/.cache/huggingface
      - ../pagemill/serving/launcher/middleware:/opt/pagemill-middleware:ro
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  worker:
    <<: *client
    restart: unless-stopped
    command: [pagemill, worker]
    stop_grace_period: 30s
    deploy:
      replicas: ${WORKERS:-2}

  # docker compose --profile api up
  api:
    <<: *client
    profiles: [api]
    restart: unless-stopped
    command: [pagemill, api, --listen=0.0.0.0:4290]
    stop_grace_period: 30s
    environment:
      <<: *environment
      PAGEMILL_SERVICE_KEY:
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:4290:4290
    volumes:
      - jobs:/home/pagemill/.pagemill

  # docker compose run --rm pagemill s3://bucket/workspace --pdfs s3://bucket/pdfs/
  pagemill:
    <<: *client
    profiles: [command]
    entrypoint: [tini, --, pagemill]
    command: [--help]

volumes:
  postgres:
  prefect:
  models:
  jobs:
