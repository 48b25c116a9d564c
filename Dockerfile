FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/catagraph \
 && /opt/catagraph/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM python:3.11-slim
COPY --from=build /opt/catagraph /opt/catagraph
RUN useradd --uid 10001 catagraph && install -d -o catagraph -m 700 /data
ENV PATH=/opt/catagraph/bin:$PATH CATAGRAPH_DATA=/data CATAGRAPH_HOST=0.0.0.0
USER 10001
VOLUME /data
EXPOSE 8585
# The command line finds the server through the data folder, whatever its port and TLS.
HEALTHCHECK CMD ["catagraph", "get", "classification:PII"]
ENTRYPOINT ["catagraph"]
CMD ["serve"]
