"""All Prefect code but the flows and tasks: slots, recovery, a run's ending, the local server."""
