# One image launches the Flex Template and runs the workers, on Dataflow or beside Flink's task managers.
# Build it from the top of the repository: docker build --file deploy/dataflow/Dockerfile .
ARG BEAM_VERSION=2.79.0
FROM apache/beam_python3.11_sdk:${BEAM_VERSION} AS beam
# The launcher has to keep up with the service.
# hadolint ignore=DL3007
FROM gcr.io/dataflow-templates-base/python311-template-launcher-base:latest AS launcher

FROM python:3.11-slim
ARG BEAM_VERSION
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/

COPY pyproject.toml README.md /source/
COPY beam_w2v /source/beam_w2v
RUN pip install --no-cache-dir "apache-beam[gcp,aws]==${BEAM_VERSION}" /source && rm -r /source
COPY deploy/dataflow/template.py /template/

# Kernels are compiled for the worker's own CPU, so not here. The install may be read-only.
ENV NUMBA_CACHE_DIR=/tmp/numba \
    FLEX_TEMPLATE_PYTHON_PY_FILE=/template/template.py
ENTRYPOINT ["/opt/apache/beam/boot"]
