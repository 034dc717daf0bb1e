# The server's pure parts: unit tests and fuzz targets. None of them makes a socket.

FLAGS_tests/serve := -iquote . -Ivmm/rules -Ivmm/proto -Ivmm/include -Ivirtio -Itools/common \
	-Itests/unit -Itests/fuzz

# For tests/e2e/server.py.
TEST_PACKAGES += python3-jsonschema python3-yaml python3-prometheus-client
