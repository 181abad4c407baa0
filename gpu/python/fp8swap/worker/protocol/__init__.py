"""The JSON lines between the workbench and the worker, and the answer to each request."""
