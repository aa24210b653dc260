FROM node:20-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
COPY --from=node /usr/local /usr/local
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo install --locked --path backend/cli --root /built

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home limna \
    && install -d -o limna -g limna /lake
COPY --from=build /built/bin/limna /usr/local/bin/
USER limna
ENV LIMNA_LAKE=/lake
VOLUME /lake
EXPOSE 7878
ENTRYPOINT ["limna"]
# It refuses to start until the lake has a user.
CMD ["serve", "--listen", "0.0.0.0:7878"]
