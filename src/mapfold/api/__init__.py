"""`Job`, `Result`, and the one path of every run."""
