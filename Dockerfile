FROM python:3.11-slim

WORKDIR /opt/centroshare
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --create-home --uid 10001 centroshare \
    && install -d -o centroshare -m 700 /data

USER centroshare
WORKDIR /home/centroshare
ENV CENTROSHARE_DATA_DIR=/data NUMBA_CACHE_DIR=/home/centroshare/kernels
# Compiled now, so that a new container is ready in seconds.
RUN python -c "from centroshare_worker.warming import warm_up; warm_up()"

EXPOSE 8000
CMD ["centroshare", "serve", "--host", "0.0.0.0", "--workers", "0"]
