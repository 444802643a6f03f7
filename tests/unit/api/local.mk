include tests/unit/api/numbers.mk
