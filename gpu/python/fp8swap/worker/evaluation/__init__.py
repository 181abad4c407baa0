"""One evaluation: its request, its switches and kept weights, and what it gave."""
