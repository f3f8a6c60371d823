# Two replicas behind HAProxy. Put cert.pem, key.pem and tokens in deploy/secrets/, readable by uid 10001, then:
#     docker compose -f deploy/compose.yaml up --build
name: thinvoice

x-replica: &replica
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    THINVOICE_WORKERS: ${THINVOICE_WORKERS:-1}
    THINVOICE_METRICS: 0.0.0.0:9464 # on the project's own network only
    THINVOICE_TLS_CERT: /run/secrets/cert
    THINVOICE_TLS_KEY: /run/secrets/key
    THINVOICE_TOKENS: /run/secrets/tokens
  secrets: [cert, key, tokens]
  volumes: ["kernels:/var/cache/thinvoice"]
  tmpfs: [/tmp]
  read_only: true
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 25s # the drain takes up to 20
  restart: unless-stopped

services:
  replica-1: *replica
  replica-2: *replica
  balancer:
    image: haproxy:3.0-alpine
    environment:
      LISTEN: 0.0.0.0:50051
      REPLICA_1: replica-1:50051
      REPLICA_2: replica-2:50051
    ports: ["50051:50051"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on: [replica-1, replica-2]
    restart: unless-stopped

secrets:
  cert: {file: secrets/cert.pem}
  key: {file: secrets/key.pem}
  tokens: {file: secrets/tokens}

volumes:
  kernels:
