"""Records, digests and the evidence store."""
