"""Neighbouring sections in other stains: grouping, aligning, and carrying work across."""
