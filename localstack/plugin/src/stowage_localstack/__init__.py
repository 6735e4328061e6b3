"""Runs LocalStack without Docker, and lets tests watch and disturb deployed functions."""
