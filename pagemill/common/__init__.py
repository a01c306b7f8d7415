"""What any part of the program may use: a clock, concurrency, locks, folders and wording."""
