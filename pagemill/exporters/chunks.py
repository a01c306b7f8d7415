from pagemill.exporters.parquet import ChunksExporter as ChunksExporter
