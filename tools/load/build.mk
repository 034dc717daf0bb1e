# `make load` holds a server of its own under load. LOAD gives tools/load/load.py its flags.

.PHONY: load
load: all default-image
	/usr/bin/python3 tools/load/load.py $(LOAD)
