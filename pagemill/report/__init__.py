"""report.html: a workspace for a person to look at."""

NAME = "report.html"
