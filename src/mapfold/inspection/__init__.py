"""Looking at a job without running it in full: `check` and `explain`."""
