"""The process that holds the user's model during a run. Patched code never imports this."""
