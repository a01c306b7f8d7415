from pagemill.exporters.parquet import DOCUMENTS_FILE as DOCUMENTS_FILE
from pagemill.exporters.parquet import PagesExporter as PagesExporter
from pagemill.exporters.parquet import write_documents as write_documents
