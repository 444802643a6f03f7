"""The real models that benchmarks and `./dev test --models` use. None is kept in the repository."""
