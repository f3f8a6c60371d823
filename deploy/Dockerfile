# From the repository's root: docker build -f deploy/Dockerfile -t thinvoice:0.1.0 .
FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/thinvoice && /opt/thinvoice/bin/pip install --no-cache-dir ".[server]"

FROM python:3.12-slim
COPY --from=build /opt/thinvoice /opt/thinvoice
RUN useradd --uid 10001 --no-create-home thinvoice && install -d -o thinvoice /var/cache/thinvoice
USER 10001

# This address is not loopback, so the server refuses to start without TLS and authentication, or --insecure.
# Kernels are compiled at the first start, for the processor at hand; keep the cache to start faster next time.
ENV PATH=/opt/thinvoice/bin:$PATH \
    THINVOICE_LISTEN=0.0.0.0:50051 \
    NUMBA_CACHE_DIR=/var/cache/thinvoice \
    XDG_CACHE_HOME=/var/cache/thinvoice
EXPOSE 50051

# The port opens only once a worker is ready.
HEALTHCHECK --interval=10s --start-period=3m \
    CMD ["python", "-c", "import socket; socket.create_connection(('127.0.0.1', 50051), 3)"]
ENTRYPOINT ["thinvoice"]
CMD ["serve"]
