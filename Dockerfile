# This image has the same variables, paths, ports and uid as the official zookeeper image,
# so that it can replace that image. The Dockerfile uses no feature that needs BuildKit.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN GOFLAGS=-trimpath packaging/build "linux/$(go env GOARCH)" && dpkg-deb --extract dist/*.deb /package

FROM debian:bookworm-slim
ENV ZOO_CONF_DIR=/conf \
    ZOO_DATA_DIR=/data \
    ZOO_DATA_LOG_DIR=/datalog \
    ZOO_LOG_DIR=/logs \
    ZOO_TICK_TIME=2000 \
    ZOO_INIT_LIMIT=5 \
    ZOO_SYNC_LIMIT=2 \
    ZOO_AUTOPURGE_PURGEINTERVAL=0 \
    ZOO_AUTOPURGE_SNAPRETAINCOUNT=3 \
    ZOO_MAX_CLIENT_CNXNS=60 \
    ZOO_STANDALONE_ENABLED=true \
    ZOO_ADMINSERVER_ENABLED=true
RUN apt-get update \
    && apt-get install -y --no-install-recommends netcat-openbsd \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 1000 zookeeper \
    && useradd --uid 1000 --gid 1000 zookeeper \
    && install -d -o zookeeper -g zookeeper /conf /data /datalog /logs \
    && ln -s /opt/zooid/bin/docker-entrypoint.sh /docker-entrypoint.sh
COPY --from=build /package/usr/bin/zooid /opt/zooid/bin/
COPY --from=build /package/usr/share/doc/zooid/copyright /usr/share/doc/zooid/
COPY packaging/docker/ /opt/zooid/bin/
ENV PATH=$PATH:/opt/zooid/bin
# Some health probes run bin/zkServer.sh by that relative path.
WORKDIR /opt/zooid
VOLUME ["/data", "/datalog", "/logs"]
EXPOSE 2181 2888 3888 8080
# The entrypoint starts as root to change the owner of the volumes, and then runs the server
# as the user zookeeper.
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["zkServer.sh", "start-foreground"]
