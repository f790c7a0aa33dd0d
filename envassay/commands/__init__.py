"""One file a command. The command line and the Python API call these."""
