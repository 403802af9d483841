# From the repository's root: docker build -f deploy/Dockerfile -t gateway .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/gateway gateway
COPY --from=build /source/target/dist/gateway /usr/local/bin/gateway
USER 10001
WORKDIR /var/lib/gateway
ENV GATEWAY_STATE_DIR=/var/lib/gateway/state
EXPOSE 8750
# The port speaks HTTPS if the gateway has a certificate, which is then for another name than this.
HEALTHCHECK CMD curl --fail --silent --noproxy '*' http://127.0.0.1:8750/healthz \
    || curl --fail --silent --noproxy '*' --insecure https://127.0.0.1:8750/healthz
# tini reaps the processes that servers leave behind.
ENTRYPOINT ["tini", "--", "gateway"]
CMD ["serve", "/etc/gateway/gateway.toml", "--listen", "0.0.0.0:8750", "--monitor", "monitor", "--dashboard"]
