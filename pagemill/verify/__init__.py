"""The checks of a page: the audit of its text layer, and the repair of a model's answer."""
