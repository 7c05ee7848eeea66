# The image for a task that names none, when it runs on Docker.
ARG BASE=debian:13-slim
FROM $BASE
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        gcc g++ libc6-dev make cmake pkg-config dpkg-dev rustc cargo llvm golang-go python3 git \
    && rm -rf /var/lib/apt/lists/*
