FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/avaz && /opt/avaz/bin/pip install --no-cache-dir "/source[serve]"

FROM python:3.13-slim
COPY --from=build /opt/avaz /opt/avaz
RUN useradd --uid 10001 --no-create-home avaz && install --directory --owner avaz /data
# Downloaded voices, and the kernels compiled for the host's processor, are kept under /data.
ENV PATH=/opt/avaz/bin:$PATH HOME=/data
USER 10001
VOLUME /data
EXPOSE 8000 10200
# Not urllib, which would ask the proxy that Docker may have put in the environment.
HEALTHCHECK --start-period=2m --timeout=5s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
# It won't start without AVAZ_API_KEY or --no-auth.
ENTRYPOINT ["avaz", "serve", "--host", "0.0.0.0"]
