"""The planted faults and the sound controls. The tests and the fault benchmark both run them."""
