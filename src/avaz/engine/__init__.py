"""The scheduler, and the workers that it feeds."""
