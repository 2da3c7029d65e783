# docs/operations.md says how to make the three secrets.
name: centroshare

x-centroshare: &centroshare
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  # Only a job that is draining makes a container wait.
  stop_grace_period: 1h
  environment:
    CENTROSHARE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    CENTROSHARE_STORE_KEY: ${CENTROSHARE_STORE_KEY:?set it in .env}
    CENTROSHARE_ADMIN_KEY: ${CENTROSHARE_ADMIN_KEY:?set it in .env}
  volumes:
    - files:/data
  depends_on:
    redis:
      condition: service_healthy

services:
  api:
    <<: *centroshare
    command: [centroshare, serve, --host, 0.0.0.0, --workers, "0"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz', timeout=5)
      interval: 10s
      start_period: 60s

  worker:
    <<: *centroshare
    command: [centroshare, worker]
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, centroshare, worker, --check]
      interval: 30s
      start_period: 120s

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

volumes:
  files:
  redis:
