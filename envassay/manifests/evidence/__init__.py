"""The records that stages write and gates read."""
