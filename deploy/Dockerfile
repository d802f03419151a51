# From the project's root: docker build -f deploy/Dockerfile -t fleetscale:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md /src/
COPY autoscaler /src/autoscaler
COPY crds /src/crds
COPY policies /src/policies
COPY webhooks /src/webhooks
RUN python -m venv /opt/fleetscale
RUN /opt/fleetscale/bin/pip install --no-cache-dir --constraint constraints.txt ".[wasm]"

FROM python:3.11-slim
COPY --from=build /opt/fleetscale /opt/fleetscale
USER 65532:65532
EXPOSE 8080 8000
ENTRYPOINT ["/opt/fleetscale/bin/fleetscale"]
CMD ["run", "--listen=:8080"]
