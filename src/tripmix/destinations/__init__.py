"""Destination similarity from searches (Cao and Thomas 2021)."""
