# BASE has apt, or else has git and useradd. It must have what the task's tests need.
ARG BASE=@BASE@
FROM $BASE
ARG PACKAGES="@PACKAGES@"
USER root
RUN if [ -n "$PACKAGES" ] || ! git --version; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends $PACKAGES git \
        && rm -rf /var/lib/apt/lists/*; \
    fi
COPY root /
WORKDIR /workspace
