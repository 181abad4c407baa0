"""Imports the user's code with a switch at every site."""
