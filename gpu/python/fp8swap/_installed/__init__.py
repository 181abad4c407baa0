"""Swaps the sites of an installed package in memory. Its files are never changed."""
