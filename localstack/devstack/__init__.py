"""What `localstack/up`, `localstack/down` and `tests/run` do."""
