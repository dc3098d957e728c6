"""Convert a count table and a metadata table to a validated `Study`."""
