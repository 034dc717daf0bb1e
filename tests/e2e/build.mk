# The end-to-end tests. `make test-e2e E2E="tests/e2e -k timeout"` runs some of them.
# An emulated host uses one core, so each core gets one, and whole files to run on it.

E2E ?= tests/e2e
PYTEST := /usr/bin/python3 -m pytest -q -rs -p no:cacheprovider

TEST_PACKAGES += python3-pytest-xdist

.PHONY: test-e2e
test-e2e:
	$(PYTEST) --numprocesses auto --maxprocesses 4 --dist loadfile $(E2E)

# The same tests in the other tiers that run Linux programs. tests/e2e/tiers.py says which apply.
TIERS ?= container gvisor

.PHONY: test-tiers
test-tiers:
ifeq ($(shell id -u),0)
	@$(foreach tier,$(TIERS),MAYFLY_TIER=$(tier) $(MAKE) test-e2e &&) true
else
	@echo "Skipped: the container and gvisor tiers need root"
endif
