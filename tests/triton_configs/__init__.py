"""Tests of config.pbtxt: its text format, and what it does to a model."""
