# The worker. Temporal's native core needs glibc, so the base cannot be Alpine.
ARG BASE_IMAGE=node:24.22.3-bookworm-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# The optional peers stay, so that the image can use S3 and every backend.
RUN npm run build \
  && npm pkg set --json "optionalDependencies=$(npm pkg get peerDependencies)" \
  && npm pkg delete devDependencies peerDependencies peerDependenciesMeta \
  && npm prune --ignore-scripts --no-audit --no-fund

FROM ${BASE_IMAGE}
COPY --from=build /app/package.json /app/deploy/as-owner.sh /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
# The native core trusts only the system's certificate authorities. A slim image has none, but Node.js has its own.
RUN node -p 'require("tls").rootCertificates.join("\n")' >/app/ca-certificates.pem \
  && ln -s /app/dist/cli/main.js /usr/local/bin/dws \
  && install -d -m 700 -o 1000 -g 1000 /var/lib/dws
ENV SSL_CERT_FILE=/app/ca-certificates.pem \
  HOME=/var/lib/dws \
  DWS_HOME=/var/lib/dws \
  DWS_LOG_FORMAT=json \
  DWS_HEALTH_ADDRESS=8080
USER 1000:1000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8080/healthz').then(async (r) => (console.log(await r.text()), process.exit(+!r.ok)))"]
CMD ["dws", "worker"]
