# One image for the Prefect server, the workers and the command, so that their versions agree.
# From the top of the repository: docker build -f deployments/Dockerfile -t pagemill .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/pagemill
COPY . /src
RUN /opt/pagemill/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[olmocr,api]"
RUN /opt/pagemill/bin/python -c "from pagemill.config.ocr_languages import PACKS; \
print(*('tesseract-ocr-' + pack for pack in PACKS.values()))" > /packs

FROM python:3.11-slim-bookworm
# The fonts stand in for those that a PDF names and does not embed. tini reaps the processes of a
# run that crashed. Tesseract gets its data for every language that --ocr-languages needs it for.
# LibreOffice turns Office files into PDFs.
COPY --from=build /packs /packs
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-liberation fonts-noto-cjk tini \
        libreoffice-writer libreoffice-calc libreoffice-impress \
        tesseract-ocr $(cat /packs) \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 pagemill \
    && install -d -o pagemill /home/pagemill/.prefect /home/pagemill/.pagemill
COPY --from=build /opt/pagemill /opt/pagemill
ENV PATH=/opt/pagemill/bin:$PATH
USER 1000
WORKDIR /home/pagemill
ENTRYPOINT ["tini", "--"]
CMD ["pagemill", "worker"]
