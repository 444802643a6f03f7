"""The daemon when memory fails, and when everything happens at once."""
