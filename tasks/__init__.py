"""The steps of a run as Prefect tasks: discover, convert_pdf, infer_page and aggregate."""
