"""What each model needs to be asked, and how its answer becomes Markdown."""

from pagemill.engines.profiles.catalog import find_profile
from pagemill.engines.profiles.profile import Profile

__all__ = ["Profile", "find_profile"]
