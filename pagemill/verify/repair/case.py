"""Goes as soon as its last importer has the new names."""

from pagemill.verify.repair.round import RepairRound

Case = RepairRound
