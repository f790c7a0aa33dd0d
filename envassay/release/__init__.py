"""The review, writing and verification of a release."""
