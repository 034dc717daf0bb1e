# The proof: Frama-C's Eva on address translation and the descriptor walk, as they ship.

TEST_PACKAGES += frama-c-base

FLAGS_tests/proof := -Ivirtio

.PHONY: test-proof
test-proof:
	@tests/proof/prove.sh
