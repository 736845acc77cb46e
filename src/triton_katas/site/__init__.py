"""Builds the site: the page frame, the parts generated for it, and the runs that it shows."""
