"""Build a robot-learning environment, try to break it, and release it only on evidence."""
