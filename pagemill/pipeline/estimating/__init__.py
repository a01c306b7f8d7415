"""What a conversion would take, from a sample of its files and pages."""
