# PostgreSQL, a worker, and a search node that serves HTTP and MCP. docs/team.md says how to start it.
x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  env_file: .env
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres:
      condition: service_healthy
  healthcheck:
    test: [CMD, freshdex, service, status]
    interval: 15s
    timeout: 10s
    start_period: 30s

x-database: &database
  FRESHDEX_STORE__URL: postgresql://freshdex@postgres/freshdex
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}

services:
  postgres:
    image: pgvector/pgvector:0.8.1-pg17
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=1GB, -c, max_wal_size=4GB]
    shm_size: 1g
    environment:
      POSTGRES_USER: freshdex
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, freshdex]
      interval: 5s
      retries: 12

  worker:
    <<: *node
    command: [freshdex, service, start]
    environment:
      <<: *database
      FRESHDEX_SERVICE__ROLE: worker
    volumes:
      - worker:/data
      - worker-models:/opt/models
      - type: bind  # in the short form, a bare name such as "repos" would mean a volume
        source: ${WORKSPACE:-./workspace}
        target: /workspace
        read_only: true

  search:
    <<: *node
    environment:
      <<: *database
      FRESHDEX_SERVICE__ROLE: search
      FRESHDEX_SERVICE__TOKEN: ${ADMIN_TOKEN:?set it in deploy/.env}
      FRESHDEX_SERVICE__READ_TOKEN: ${READ_TOKEN:?set it in deploy/.env}
      FRESHDEX_SERVICE__ALLOWED_HOSTS: ${PUBLIC_HOST:-localhost}
    ports:
      - 127.0.0.1:9328:9328  # plain HTTP: put a TLS proxy in front
    volumes:
      - search:/data
      - search-models:/opt/models

volumes:
  database:
  worker:
  search:
  # Docker fills a new one from the image, which holds the default model.
  worker-models:
  search-models:
