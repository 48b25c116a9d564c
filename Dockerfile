FROM python:3.11-slim AS build
# Any of aws, duckdb, kafka and snowflake, parted by commas.
ARG EXTRAS=kafka
COPY . /source
RUN python -m venv /opt/catagraph \
 && /opt/catagraph/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/catagraph /opt/catagraph
RUN groupadd --gid 10001 catagraph && useradd --uid 10001 --gid 10001 catagraph \
 && install -d -o catagraph -g catagraph -m 700 /data
ENV PATH=/opt/catagraph/bin:$PATH CATAGRAPH_DATA=/data CATAGRAPH_HOST=0.0.0.0
USER 10001
VOLUME /data
EXPOSE 8585
# The command line finds the server through the data folder, whatever its port and TLS.
HEALTHCHECK --start-period=1h CMD ["catagraph", "get", "classification:PII"]
ENTRYPOINT ["catagraph"]
CMD ["serve"]
