"""The steps of a run, without Prefect: plan, open, checkpoint, finish and aggregate."""
