# Three nodes on PostgreSQL, behind one address. See docs/operations.md.
name: catagraph

x-password: &password ${POSTGRES_PASSWORD:?Choose a password for the database, and put it in .env}

x-node: &node
  build: ../..
  # Any other setting of the server goes there too.
  env_file: [{path: .env, required: false}]
  environment:
    CATAGRAPH_LEDGER: postgresql://catagraph@postgres:5432/catagraph
    # Apart from the URL, so that no character needs escaping.
    PGPASSWORD: *password
    # Without it, the nodes refuse to store a password or a webhook. See docs/secrets.md.
    CATAGRAPH_KEY: ${CATAGRAPH_KEY:-}
    CATAGRAPH_PORT: "8585"
    CATAGRAPH_DRAIN_SECONDS: "25"
  # The drain, and time to close the graph.
  stop_grace_period: 40s
  depends_on:
    postgres: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import httpx; httpx.get("http://127.0.0.1:8585/health/ready", trust_env=False).raise_for_status()
    interval: 10s
    # A new node first builds its graph.
    start_period: 1h
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # /tmp is a volume, because uploads wait there and may not fit in memory.
  node1: {<<: *node, volumes: ["node1:/data", /tmp]}
  node2: {<<: *node, volumes: ["node2:/data", /tmp]}
  node3: {<<: *node, volumes: ["node3:/data", /tmp]}

  proxy:
    image: caddy:2.11
    ports: ["${PUBLISH:-127.0.0.1:8585}:8585"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro"]
    restart: unless-stopped
    stop_grace_period: 40s
    cap_drop: [ALL]
    # The image's program does not start without it.
    cap_add: [NET_BIND_SERVICE]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: catagraph
      POSTGRES_PASSWORD: *password
    volumes: ["ledger:/var/lib/postgresql/data"]
    shm_size: 256m
    healthcheck:
      # By TCP, because the server that makes a new database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=catagraph]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

volumes:
  ledger:
  node1:
  node2:
  node3:
