# One image for the launcher and the workers of an MPIJob. See docs/guides/kubernetes.md.
FROM debian:trixie-slim AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates gcc libc6-dev liburing-dev python3-dev python3-venv
COPY . /src
# To add PyTorch, build with --build-arg EXTRAS=s3,gcs,azure,pytorch.
ARG EXTRAS=s3,gcs,azure
# pip goes on without a compiled module that cannot be built, so the import checks for both.
RUN python3 -m venv /opt/storebench \
    && /opt/storebench/bin/pip install --no-cache-dir "/src[$EXTRAS]" \
    && /opt/storebench/bin/python -c "import storebench.native._compiled, storebench.native._ring"

FROM debian:trixie-slim
# The package makes host keys, which everyone who has the image would share.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates liburing2 openssh-client openssh-server python3 \
    && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
    && useradd --uid 1000 --user-group --create-home --shell /bin/sh storebench
COPY --chmod=644 examples/kubernetes/ssh_config examples/kubernetes/sshd_config /etc/ssh/
COPY --from=build /opt/storebench /opt/storebench
ENV PATH=/opt/storebench/bin:$PATH
USER 1000:1000
WORKDIR /home/storebench
CMD ["storebench", "--help"]
