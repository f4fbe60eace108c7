# From the project's root, for any CPU:
#   docker build -f deploy/Dockerfile -t lsne-edge .
# For a Jetson, name a Debian or Ubuntu image that holds its CUDA libraries, and its Jetson Linux release:
#   docker build -f deploy/Dockerfile -t lsne-edge --build-arg BASE=IMAGE --build-arg L4T=36.4 .
ARG BASE=ubuntu:24.04
FROM ${BASE}
ARG L4T=
ARG ORT_WHEEL=

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3-venv \
 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY deploy/jetson-venv.sh /src/deploy/
COPY models /src/models
COPY tools /src/tools
COPY lsne_edge /src/lsne_edge
RUN PIP_NO_CACHE_DIR=1 /src/deploy/jetson-venv.sh --copy /opt/lsne-edge mqtt \
 && useradd --system --user-group --groups video --home-dir /data lsne-edge \
 && install -d -o lsne-edge -g lsne-edge /data

USER lsne-edge
ENV PATH=/opt/lsne-edge/bin:$PATH LSNE_MEMORY=/data/memory.npz LSNE_CACHE=/data/cache
VOLUME /data
ENTRYPOINT ["lsne-edge"]
CMD ["serve"]
