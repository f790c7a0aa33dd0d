"""Reads mesh, MJCF, URDF and USD files as assets."""
