"""Full thickness: a partition of the band, improved by local search. Start at `placement`."""
