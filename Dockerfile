# Temporal's worker has a native part that needs glibc, so Alpine will not do.
FROM node:26-trixie-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends binutils
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && node dist/image/assemble.js /app
RUN strip /usr/local/bin/node /app/node_modules/@temporalio/core-bridge/releases/*/index.node

# The base of Node's image, without npm and the C headers.
FROM debian:trixie-slim
# Temporal's native part trusts the system's roots, and Node links to libatomic.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libatomic1 \
  && rm -rf /var/lib/apt/lists/* \
  && useradd --uid 1000 --user-group --create-home node
COPY --from=build /usr/local/bin/node /usr/local/bin/
COPY --from=build /usr/local/LICENSE /usr/local/share/doc/node/
COPY --from=build /app /app
WORKDIR /app
# Without these, glibc strands the aligned blocks that Temporal's native part frees: 300 MB of them in a fleet of 1,000.
ENV GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0
# By number, so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
# A library that is missing fails the build, and not the pod.
RUN node --input-type=module --eval "await import('/app/dist/src/cli/run.js')"
ENTRYPOINT ["node", "/app/bin/quorate.js"]
CMD ["run"]
