"""Sends all batches through a model one block at a time, so that it need not fit the device."""
