"""The band's analysis, from outline to skeleton to centre lines. Start at `analysis`."""
