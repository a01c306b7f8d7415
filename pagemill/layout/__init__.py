"""Page geometry: from placed words to lines, columns, tables and blocks."""
