# Three NATS servers, two runners, `spool serve` and the audit relay. docs/reference/cluster.md has the steps.
name: spool

# The keys in ./cluster are private to whoever made them, so the containers run as that user.
x-user: &user ${CLUSTER_USER:?run the steps under Compose in docs/reference/cluster.md}

x-nats: &nats
  image: nats:2.15.4-alpine
  user: *user
  working_dir: /etc/nats
  cap_drop: [ALL]
  restart: unless-stopped
  stop_signal: SIGUSR2
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 2s
    start_period: 60s

x-environment: &environment
  HOME: /tmp
  SPOOL_NATS: tls://nats-0:4222,tls://nats-1:4222,tls://nats-2:4222
  SPOOL_TLSCA: /run/spool/ca.crt
  SPOOL_TLSCERT: /run/spool/tls.crt
  SPOOL_TLSKEY: /run/spool/tls.key

x-spool: &spool
  image: spool
  pull_policy: never
  user: *user
  working_dir: /tmp
  cap_drop: [ALL]
  environment: *environment
  volumes: [./cluster/namespaces/default/runner:/run/spool:ro, ./cluster/data:/var/lib/spool]
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}

services:
  nats-0:
    <<: *nats
    command: [nats-server, --config, nats-0.conf, --store_dir, /store]
    volumes: [./cluster/nats:/etc/nats:ro, ./cluster/store/0:/store]
  nats-1:
    <<: *nats
    command: [nats-server, --config, nats-1.conf, --store_dir, /store]
    volumes: [./cluster/nats:/etc/nats:ro, ./cluster/store/1:/store]
  nats-2:
    <<: *nats
    command: [nats-server, --config, nats-2.conf, --store_dir, /store]
    volumes: [./cluster/nats:/etc/nats:ro, ./cluster/store/2:/store]

  init:
    <<: *spool
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [init]
    volumes: [./cluster/namespaces/default/admin:/run/spool:ro, ./cluster/data:/var/lib/spool]
    restart: "no"
    depends_on:
      nats-0: {condition: service_healthy}
      nats-1: {condition: service_healthy}
      nats-2: {condition: service_healthy}

  runner:
    <<: *spool
    command: [runner, --listen, ":7421", --drain-timeout, 2m]
    stop_grace_period: 2m30s
    deploy: {replicas: 2}
    environment:
      <<: *environment
      # These come from the shell or from .env, if they are set there.
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      GEMINI_API_KEY:
      OPENROUTER_API_KEY:
      DEEPSEEK_API_KEY:
      OLLAMA_BASE_URL:
      SPOOL_ALLOW_UNCONFINED:
    # The sandbox makes a user namespace and mounts its own /proc, which Docker's defaults forbid.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined, "no-new-privileges:true"]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:7421/readyz"]
      interval: 10s

  serve:
    <<: *spool
    command: [serve, --listen, ":7420"]
    environment:
      <<: *environment
      SPOOL_TOKEN:
    ports: ["127.0.0.1:7420:7420"]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:7420/readyz"]
      interval: 10s

  relay:
    <<: *spool
    command: [audit, relay]

  # docker compose run --rm cli ls
  cli:
    <<: *spool
    profiles: [cli]
    volumes: ["./cluster/namespaces/default/${ROLE:-client}:/run/spool:ro", ./cluster/data:/var/lib/spool]
    restart: "no"
    depends_on: {}
