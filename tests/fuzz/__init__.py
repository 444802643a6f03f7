"""libFuzzer targets for every parser, and their seeds."""
