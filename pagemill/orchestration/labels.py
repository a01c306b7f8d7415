"""The names by which automations and the server's upkeep know Pagemill's runs and events."""

# Tags of deployments, which their runs inherit.
WATCHED = "pagemill"
RESUMABLE = "resumes-after-crash"

MAX_RESUMES = 3  # how often the automations schedule a crashed run again

# Tags that a run gets as it ends.
ALL_FAILED = "all-failed"
MOSTLY_SUSPECT = "mostly-suspect"
NO_INPUTS = "no-inputs"
IDLE = "idle"
OUTCOME_TAGS = (ALL_FAILED, MOSTLY_SUSPECT, NO_INPUTS, IDLE)

PROBLEM_EVENT = "pagemill.new-problem"
