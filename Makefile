# With BIN=folder, `run`, `test`, `test-host`, `schema`, `soak`, `eval`, `frameworks`, `bench` and `deb` use the programs there, and build none.

.PHONY: run deb test test-host test-tools lint fuzz schema soak eval frameworks bench


# Builds and starts Redstone, after installing whatever that needs.
run:
	@deploy/run.sh $(BIN)

# A Debian package with the systemd units, in target/.
deb:
	@deploy/deb.sh $(BIN)

# Everything that CI runs.
test:
	@deploy/test.sh all $(BIN)

# The package on Debian 13 in an emulator. ARGS=shell opens a shell there; OLD_BIN=folder has the old release's programs.
test-host:
	@BIN=$(BIN) OLD_BIN=$(OLD_BIN) deploy/test-host.sh $(ARGS)

# Only what the tests need installed. After it, `cargo build && cargo test --workspace` works.
test-tools:
	@deploy/test.sh tools

lint:
	@deploy/test.sh lint

# Each fuzz target for FUZZ_SECONDS. ARGS names the targets to run.
FUZZ_SECONDS ?= 300
fuzz:
	@fuzz/run.sh $(FUZZ_SECONDS) $(ARGS)

# The long run of schemathesis against the API. SCHEMA_EXAMPLES=100 is the number for each operation.
schema:
	@BIN=$(BIN) deploy/test.sh schema

# Mixed work under 200 random kills; twenty apps from the configured model. ARGS=--help lists options.
soak eval:
	@BIN=$(BIN) deploy/test.sh example $@ $(ARGS)

# An app of each framework, from import to publishing; Redstone beside its baselines. ARGS names the parts to run.
frameworks bench:
	@BIN=$(BIN) deploy/test.sh example $@ $(ARGS)
