from pagemill.exporters.parquet import BlocksExporter as BlocksExporter
