"""Deciding on patches."""
