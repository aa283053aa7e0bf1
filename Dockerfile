# docker build -t gpubench .
# docker run --rm --gpus all --shm-size 2g --ulimit memlock=-1 -v "$PWD:/work" -u "$(id -u)" gpubench
# NVIDIA's images have NCCL. For no CUDA at all, give both bases as debian:12, and CUDA=OFF.
ARG BUILD_BASE=nvidia/cuda:12.8.1-devel-ubuntu24.04
ARG RUN_BASE=nvidia/cuda:12.8.1-runtime-ubuntu24.04

FROM ${BUILD_BASE} AS build
ARG CUDA=ON
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install -y --no-install-recommends build-essential cmake file \
        pkg-config libopenmpi-dev openmpi-bin libhwloc-dev libcjson-dev libpcre2-dev libopenblas-dev
COPY . /source
RUN cmake -S /source -B /build -DGPUBENCH_CUDA="$CUDA" -DGPUBENCH_TESTS=OFF \
    && cmake --build /build -j "$(nproc)" \
    && cpack --config /build/CPackConfig.cmake -G DEB -B /package

FROM ${RUN_BASE}
ARG DEBIAN_FRONTEND=noninteractive
COPY --from=build /package/*.deb /package/
# An MPIJob's launcher reaches its workers over ssh. Each container makes its own host keys.
RUN apt-get update \
    && apt-get install -y --no-install-recommends /package/*.deb openssh-server ibverbs-providers \
    && rm -rf /package /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
    && install -d /run/sshd \
    && useradd --create-home --uid 2000 gpubench \
    && install -d -o gpubench /work
USER 2000
WORKDIR /work
ENTRYPOINT ["gpubench"]
