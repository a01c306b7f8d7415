"""Moved."""

from pagemill.layout.line_breaks import Joint, find_leaders, joint, unwrap, vocabulary

__all__ = ["Joint", "find_leaders", "joint", "unwrap", "vocabulary"]
