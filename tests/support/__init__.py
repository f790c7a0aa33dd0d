"""What several tests, or a test and a benchmark, share."""
