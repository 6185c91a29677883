# From the repository's root: docker build -f deploy/Dockerfile -t spool .
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /spool ./cli/spool

# Agents' commands run in this image, so extend it with your projects' toolchains.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home spool \
    && install -d -o spool -g spool /var/lib/spool
COPY --from=build /spool /usr/local/bin/spool
USER 10001:10001
WORKDIR /home/spool
ENV SPOOL_DATA=/var/lib/spool
# tini reaps what unconfined commands leave behind, and passes SIGTERM to spool alone.
ENTRYPOINT ["tini", "--", "spool"]
CMD ["--help"]
