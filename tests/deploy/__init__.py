"""Tests that need heavy tools or root. `./dev test --deploy` runs them."""
