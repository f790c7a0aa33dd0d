"""Where records and files are kept, and how two sets of them differ."""
