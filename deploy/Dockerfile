# From the project's root: docker build -f deploy/Dockerfile -t fleetscale:0.2.0 .
FROM docker.io/library/python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md /src/
COPY autoscaler /src/autoscaler
COPY crds /src/crds
COPY policies /src/policies
COPY webhooks /src/webhooks
RUN python -m venv --without-pip /opt/fleetscale
RUN pip --python /opt/fleetscale/bin/python install --no-cache-dir --no-compile --constraint constraints.txt ".[wasm]"
# Of the kubernetes library we use the configuration and the transport, and none of its thousands of generated modules.
RUN find /opt/fleetscale/lib -regex '.*/kubernetes/.*client/\(api\|models\)/[^_][^/]*\.py' -delete
# The library that prints our help brings a highlighter for hundreds of languages, and the help has no code.
RUN find /opt/fleetscale/lib -regex '.*/pygments/lexers/[^_][^/]*\.py' ! -name python.py -delete
# Nothing can write bytecode later.
RUN python -m compileall -q -j 0 /opt/fleetscale/lib && /opt/fleetscale/bin/fleetscale gateway --help >/dev/null

FROM docker.io/library/python:3.11-slim
COPY --from=build /opt/fleetscale /opt/fleetscale
# The base image has no bytecode for the standard library. This writes it for the modules that the controller and the gateway import.
RUN /opt/fleetscale/bin/python -c "import autoscaler.cli.main, autoscaler.manager, autoscaler.gateway.main"
USER 65532:65532
EXPOSE 8080 8000 8443
ENTRYPOINT ["/opt/fleetscale/bin/fleetscale"]
CMD ["run", "--listen=:8080"]
