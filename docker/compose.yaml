# Run from the project's root; docs/campaign.md has the steps.
name: erisk-bot

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      EXTRAS: ${ERISK_EXTRAS:-}
  image: erisk-bot:local
  init: true
  volumes:
    - state:/state
    - ${ERISK_DATA:-../data}:/data:ro

services:
  bot:
    <<: *image
    command: [run]
    env_file:
      - path: ../.env
        required: false
    restart: on-failure
    stop_grace_period: 2m
    healthcheck:
      test: [CMD, erisk-bot, status]
      interval: 1m
      start_period: 5m

  mock:
    <<: *image
    profiles: [rehearsal]
    command: [serve, "/data/${ERISK_CORPUS:-test}", --faults, "0.02"]
    environment:
      ERISK_RUNS: ${ERISK_RUNS:-5}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8000))"]
      interval: 2s
      start_period: 1m

  # It never sees .env, so it cannot reach the real server, and its journal ends with the container.
  rehearsal:
    <<: *image
    profiles: [rehearsal]
    entrypoint: [erisk-bot]  # nothing restarts it, so it keeps its exit code
    command: [run, --journal, /tmp/rehearsal.db]
    network_mode: service:mock
    depends_on:
      mock:
        condition: service_healthy
    environment:
      ERISK_URL: http://127.0.0.1:8000
      ERISK_TOKEN: rehearsal
      ERISK_FEED: ${ERISK_FEED:-}
      ERISK_BACKOFF_SECONDS: "0.05"  # so that each fault costs seconds, not minutes
      ERISK_RUNS: ${ERISK_RUNS:-5}

volumes:
  state:
