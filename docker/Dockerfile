# It must agree with .python-version.
ARG PYTHON=3.14

FROM python:${PYTHON}-slim AS build
# Such as neural, uned,ss3 or all. Without any, the image holds the core alone.
ARG EXTRAS=""
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
RUN case "$EXTRAS" in *all* | *uned*) apt-get update && apt-get install -y --no-install-recommends g++ ;; esac
RUN case "$EXTRAS" in *all* | *uned* | *neural*) pip install --index-url https://download.pytorch.org/whl/cpu torch ;; esac
# Annoy's own flags have -march=native, which would tie the image to the machine that builds it.
ENV ANNOY_COMPILER_ARGS=-O3,-ffast-math,-fno-associative-math,-std=c++14,-DANNOYLIB_MULTITHREADED_BUILD
WORKDIR /source
COPY pyproject.toml README.md ./
COPY bot bot
COPY runs runs
COPY migrations migrations
RUN pip install ".${EXTRAS:+[$EXTRAS]}"

FROM python:${PYTHON}-slim
COPY --from=build /opt/venv /opt/venv
COPY docker/entrypoint.sh /usr/local/bin/entrypoint.sh
RUN useradd --uid 1000 --home-dir /state --create-home erisk
ENV PATH=/opt/venv/bin:$PATH HOME=/state PYTHONUNBUFFERED=1
USER erisk
WORKDIR /state
VOLUME /state
ENTRYPOINT ["bash", "/usr/local/bin/entrypoint.sh"]
CMD ["run"]
