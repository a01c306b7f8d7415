"""Goes as soon as its last importer has the new names."""

from pagemill.verify.repair.tokens import is_plain as is_plain
