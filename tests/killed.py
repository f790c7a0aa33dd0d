"""Runs the command, and sends it a signal just before a chosen file operation: `killed.py SIGNAL EVENT PATTERN ...`."""

import os
import re
import signal
import sys

from envassay.cli.main import main

name, wanted, pattern = sys.argv[1:4]
del sys.argv[1:4]
sent = []


def watch(event, arguments):
    if event == wanted and not sent and re.search(pattern, str(arguments[0])):
        sent.append(name)
        os.kill(os.getpid(), signal.Signals[name])


sys.addaudithook(watch)
main()
