"""Goes as soon as its last importer has the new names."""

from pagemill.verify.repair.reference import LayerReference

Witness = LayerReference
