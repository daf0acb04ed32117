# `make run BIN=folder` and `make test BIN=folder` use the programs there, and build none.

.PHONY: run test test-tools lint

# Builds and starts Redstone, after installing whatever that needs.
run:
	@deploy/run.sh $(BIN)

# Everything that CI runs.
test:
	@deploy/test.sh all $(BIN)

# Only what the tests need installed. After it, `cargo build && cargo test --workspace` works.
test-tools:
	@deploy/test.sh tools

lint:
	@deploy/test.sh lint
