"""The suite that every delegate must pass, and tests of the contract between delegates and the engine."""
