"""Goes as soon as its last importer has the new names."""

from pagemill.verify.repair.tokens import Tokenized, is_long_number

is_figure, is_literal = is_long_number, Tokenized.is_literal
