"""What each model needs to be asked, and how its answer becomes Markdown."""

from pagemill.engines.vlm.profiles.catalog import find_profile, profile_of
from pagemill.engines.vlm.profiles.profile import Profile

__all__ = ["Profile", "find_profile", "profile_of"]
