# What a sandbox may connect to: pure functions, with no socket in sight.

RULES_SOURCES := $(wildcard vmm/rules/*.c)
