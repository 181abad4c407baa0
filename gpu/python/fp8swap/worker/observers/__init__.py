"""What watches a run: FLOPs, estimates, calibration, and the error at each depth."""
