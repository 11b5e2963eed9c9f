# Stockade with PostgreSQL, Redis and Jaeger, for one machine. docs/deployment.md has the steps.
name: stockade

x-stockade: &stockade
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  # This PostgreSQL has no certificate, and only these services can reach it.
  STOCKADE_DATABASE_URL: postgres://stockade@postgres/stockade?sslmode=disable
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

services:
  stockade:
    <<: *stockade
    command: [serve]
    environment:
      <<: *database
      STOCKADE_REDIS_URL: redis://redis
      STOCKADE_TOKENS_FILE: /home/nonroot/tokens.yaml
      # Plain text, so keep the ports on this machine's loopback, or put a TLS proxy in front.
      STOCKADE_TLS_PROVIDED_BY_MESH: "true"
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]
    # The image's user owns this folder, and a new volume inherits that.
    volumes: ["tokens:/home/nonroot"]
    stop_grace_period: 25s
    restart: unless-stopped
    depends_on:
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_started}
      jaeger: {condition: service_started}

  migrate:
    <<: *stockade
    command: [migrate]
    environment: *database
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: stockade
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the server that the image runs during its setup has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=stockade]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped

  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    # It keeps traces in memory, by default without end.
    command: [--memory.max-traces=20000]
    mem_limit: 1g
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

volumes:
  postgres:
  tokens:
