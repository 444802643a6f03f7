"""End-to-end tests: the built program, driven as its users drive it."""
