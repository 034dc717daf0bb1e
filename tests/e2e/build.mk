# The end-to-end tests. `make test-e2e E2E="-k timeout"` runs some of them.

E2E ?= tests/e2e

.PHONY: test-e2e
test-e2e:
	/usr/bin/python3 -m pytest -q -rs -p no:cacheprovider $(E2E)
