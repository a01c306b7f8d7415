"""The outputs, one file each. Every one is made from Documents."""
