"""The half of an audit that runs beside the environment, in the user's interpreter.

It needs Python 3.9 and numpy, and imports nothing else of envassay. It plays and reads; the other half decides what.
"""
