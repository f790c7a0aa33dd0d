"""The randomisation axes. Each is one class that applies its value, reads it back and measures its effect."""
