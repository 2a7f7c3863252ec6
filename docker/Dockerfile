FROM python:3.11-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt ./
RUN pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
# Annoy's own flags have -march=native, which would tie the image to the machine that builds it.
ENV ANNOY_COMPILER_ARGS=-O3,-ffast-math,-fno-associative-math,-std=c++14,-DANNOYLIB_MULTITHREADED_BUILD
COPY pyproject.toml README.md ./
COPY bot bot
COPY runs runs
COPY migrations migrations
RUN pip install --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/venv /opt/venv
COPY docker/entrypoint.sh /usr/local/bin/entrypoint.sh
RUN useradd --uid 1000 --home-dir /state --create-home erisk
ENV PATH=/opt/venv/bin:$PATH HOME=/state PYTHONUNBUFFERED=1
USER erisk
WORKDIR /state
VOLUME /state
ENTRYPOINT ["bash", "/usr/local/bin/entrypoint.sh"]
CMD ["run"]
