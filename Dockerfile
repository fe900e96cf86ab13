# Both stages are the same Debian release, so the binary finds the C library that it was linked with.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# For logs and karpenter_build_info.
ARG TENON_COMMIT=unknown
# Every provider, but not `tenon lab`, which has no use in a pod.
ARG FEATURES=kwok,cluster-api,aws,azure
RUN cargo build --release --locked --package tenon --no-default-features --features "$FEATURES"

FROM debian:bookworm-slim
LABEL org.opencontainers.image.title="tenon" org.opencontainers.image.licenses="Apache-2.0"
# The clouds' APIs are checked against the system's roots.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/tenon /usr/local/bin/
COPY LICENSE /usr/share/doc/tenon/
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["tenon"]
