# A trial on one machine, with Prometheus and Grafana: docker compose -f deploy/compose.yaml up
#
# It makes a key named demo. There is no TLS and no caller, so the ports are on loopback alone.
name: sigmill

x-sigmill: &sigmill
  image: sigmill
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  key:
    <<: *sigmill
    build: {context: .., dockerfile: deploy/Dockerfile}
    entrypoint: [sh, -c]
    command: ["sigmill key list demo --keys /var/lib/sigmill/keys || sigmill key create demo --keys /var/lib/sigmill/keys"]
    volumes: ["keys:/var/lib/sigmill/keys"]

  sigmill:
    <<: *sigmill
    pull_policy: never
    command: [serve, --keys, /var/lib/sigmill/keys, --listen, "0.0.0.0:50051", --http, "0.0.0.0:9464", --allow-insecure]
    depends_on:
      key: {condition: service_completed_successfully}
    volumes: ["keys:/var/lib/sigmill/keys:ro"]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]
    stop_grace_period: 30s
    # For a GPU:
    # gpus: all

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/sigmill.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/sigmill.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/sigmill.yml:ro
      - ./grafana/dashboard.json:/dashboards/sigmill.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  keys:
