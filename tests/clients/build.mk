# The tests against other projects' clients, which come from PyPI. They share tests/e2e's fixtures.
# `make test-clients CLIENTS=tests/clients/test_mcp.py` runs some of them.

CLIENTS ?= tests/clients
CLIENT_REQUIREMENTS := $(sort $(wildcard tests/clients/requirements*.txt))
CLIENT_KEY := $(shell cat $(CLIENT_REQUIREMENTS) </dev/null | sha256sum | cut -c 1-16)
CLIENT_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mayfly-build/clients-$(CLIENT_KEY)
CLIENT_PACKAGES = python3-venv $(WASI_PACKAGES)

# The stamp comes last, so that an interrupted install is taken up again.
$(CLIENT_HOME)/installed:
	/usr/bin/python3 -m venv $(CLIENT_HOME)
	$(CLIENT_HOME)/bin/pip install --quiet $(addprefix -r ,$(CLIENT_REQUIREMENTS))
	@touch $@

.PHONY: test-clients
test-clients:
	@$(INSTALL_PACKAGES) $(PACKAGES) $(TEST_PACKAGES) $(CLIENT_PACKAGES)
	@$(MAKE) $(PARALLEL) all test-images $(BUILD)/tests/confinement/without $(CLIENT_HOME)/installed
	$(CLIENT_HOME)/bin/python -B -m pytest -q -rs -p no:cacheprovider \
		--numprocesses auto --maxprocesses 4 --dist loadfile $(CLIENTS)
