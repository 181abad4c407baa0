"""Splits a layer's estimated harm by operand, channel and token."""
