FROM rust:1.100-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release --bin stockade \
    && install --strip target/release/stockade /stockade

# glibc and root certificates, and no shell. The Debian release must match the build stage's.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /stockade /usr/local/bin/stockade
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENV STOCKADE_LISTEN=0.0.0.0:50051 STOCKADE_HTTP_LISTEN=0.0.0.0:9464
EXPOSE 50051 9464
ENTRYPOINT ["/usr/local/bin/stockade"]
CMD ["serve"]
