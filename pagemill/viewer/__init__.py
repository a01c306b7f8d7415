"""`pagemill view`: a local web page that shows any document beside its pages. It only reads."""

VIEWER_PORT = 4280  # the same each time, so that bookmarks last
