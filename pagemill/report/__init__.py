"""report.html: a workspace for a person to look at."""
