"""`-- COMMAND`: an unmodified script, run anew for each evaluation."""
