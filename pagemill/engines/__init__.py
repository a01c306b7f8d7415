"""From a page to its text: the engines, the choice between them, and checks on the result."""
