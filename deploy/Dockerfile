# From the top of the checkout: docker build -f deploy/Dockerfile -t freshdex .
FROM python:3.13-slim

# Repositories mounted at /workspace belong to another user, which git refuses unless told otherwise.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*' \
    && useradd --uid 10001 --create-home freshdex \
    && install -d -o freshdex -m 700 /data \
    && install -d -o freshdex /opt/models

COPY pyproject.toml README.md /tmp/freshdex/
COPY src /tmp/freshdex/src
RUN pip install --no-cache-dir '/tmp/freshdex[postgres]' && rm -rf /tmp/freshdex

USER 10001
WORKDIR /data
ENV FRESHDEX_HOME=/data HF_HOME=/opt/models

# Indexing one line fetches the default model, so that a container needs no network to embed.
RUN mkdir /tmp/first && echo 'def first(): pass' > /tmp/first/first.py \
    && FRESHDEX_HOME=/tmp/state freshdex index --no-service /tmp/first \
    && rm -rf /tmp/first /tmp/state

# Other models are downloaded beside the default one, so that folder stays writable in a read-only container.
VOLUME /data /opt/models
EXPOSE 9328
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["freshdex", "service", "status"]
CMD ["freshdex", "service", "start", "--host", "0.0.0.0", "--port", "9328"]
