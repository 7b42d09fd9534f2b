# Three servers on one machine. To run them, from the root of the repository:
#   docker build -t zooid:0.1.0 . && docker compose -f packaging/compose.yaml up
# Clients connect to localhost:2181,localhost:2182,localhost:2183.

x-server: &server
  image: zooid:0.1.0
  restart: unless-stopped
  healthcheck:
    test: [CMD, zkServer.sh, status]
    interval: 10s
    timeout: 10s
    start_period: 1m

x-environment: &environment
  ZOO_SERVERS: server.1=zoo1:2888:3888;2181 server.2=zoo2:2888:3888;2181 server.3=zoo3:2888:3888;2181
  ZOO_4LW_COMMANDS_WHITELIST: ruok,mntr,conf
  ZOO_AUTOPURGE_PURGEINTERVAL: "1"

services:
  zoo1:
    <<: *server
    hostname: zoo1
    environment:
      <<: *environment
      ZOO_MY_ID: "1"
    ports: ["127.0.0.1:2181:2181"]
    volumes: ["data1:/data", "datalog1:/datalog"]
  zoo2:
    <<: *server
    hostname: zoo2
    environment:
      <<: *environment
      ZOO_MY_ID: "2"
    ports: ["127.0.0.1:2182:2181"]
    volumes: ["data2:/data", "datalog2:/datalog"]
  zoo3:
    <<: *server
    hostname: zoo3
    environment:
      <<: *environment
      ZOO_MY_ID: "3"
    ports: ["127.0.0.1:2183:2181"]
    volumes: ["data3:/data", "datalog3:/datalog"]

volumes:
  data1:
  datalog1:
  data2:
  datalog2:
  data3:
  datalog3:
