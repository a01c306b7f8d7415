from pagemill.layout.tables.plausibility import doubt_about as doubt_about
