"""What release 0.1 offers its users. An addition passes here, and a removal or a change fails.

Nothing here may be loosened to suit a later release.
"""
