# The folders, user id, ports and variables are those of ZooKeeper's official image. See docs/deploying.md.
FROM python:3.13-slim

# Health checks that were written for that image use nc and wget.
RUN apt-get update && apt-get install -y --no-install-recommends netcat-openbsd wget && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 1000 --user-group zookeeper && install -d -o 1000 -g 1000 /conf /data /datalog /logs

COPY . /usr/src/zkpy
RUN python -m venv /opt/zkpy && /opt/zkpy/bin/pip install --no-cache-dir /usr/src/zkpy
# As zkTool.sh, every zkpy command runs the environment files in /conf.
RUN ln -s /opt/zkpy/bin/zk*.sh /usr/local/bin && ln -s zkTool.sh /usr/local/bin/zkpy
RUN ln -s /usr/bin/env /docker-entrypoint.sh

ENV ZOO_CONF_DIR=/conf ZOO_DATA_DIR=/data ZOO_DATA_LOG_DIR=/datalog ZOO_LOG_DIR=/logs
USER 1000:1000
VOLUME /data /datalog /logs
EXPOSE 2181 2888 3888 8080
CMD ["zkpy", "server"]
