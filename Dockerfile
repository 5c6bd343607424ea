# One image for every service: the `loyalty` binary, glibc, OpenSSL for Kafka, and CA certificates.
FROM rust:1.100-trixie AS build
# For the dashboard, which is built into the binary.
COPY --from=node:26-trixie-slim /usr/local/ /usr/local/
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/root/.npm \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package loyalty --features kafka-tls && \
    install -s target/release/loyalty /usr/local/bin/

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /usr/local/bin/loyalty /usr/local/bin/
ENTRYPOINT ["loyalty"]
