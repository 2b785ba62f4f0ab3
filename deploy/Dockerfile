# docker build -f deploy/Dockerfile -t sigmill .
#
# One image serves with and without a GPU: the CUDA runtime is linked in, and NVIDIA's container
# toolkit brings the driver.

FROM debian:12 AS build
COPY . /src
WORKDIR /src
RUN ./dev package

FROM debian:12-slim
RUN --mount=type=bind,from=build,source=/src/build/dist,target=/dist \
    groupadd --gid 65532 sigmill \
 && useradd --uid 65532 --gid 65532 --home-dir /var/lib/sigmill --shell /usr/sbin/nologin sigmill \
 && apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates /dist/sigmill_*.deb \
 && rm -rf /var/lib/apt/lists/*
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532
EXPOSE 50051 9464
ENTRYPOINT ["sigmill"]
CMD ["serve", "--config", "/etc/sigmill/sigmill.toml", "--listen", "0.0.0.0:50051", "--http", "0.0.0.0:9464"]
