"""Puts the robot and the asset into one model."""
