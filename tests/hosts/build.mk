# Tests of what real hosts have and the emulated host lacks. See docs/hosts.md.

ifeq ($(ARCH),x86_64)

FLAGS_tests/hosts := $(FLAGS_vmm/monitor) -iquote . -Itests/unit
HOSTS := $(BUILD)/tests/hosts

TEST_PRODUCTS += $(HOSTS)/test_x86_hosts $(HOSTS)/faulty
UNIT_TESTS += $(HOSTS)/test_x86_hosts

$(HOSTS)/test_x86_hosts: $(call objects,sanitized,tests/unit/unit.c vmm/monitor/failure.c \
		$(addprefix tests/hosts/,test_x86_hosts.c model_kvm.c) \
		$(addprefix vmm/monitor/x86_64/,cpuid.c msrs.c state.c))
	$(LINK_SANITIZED) -lcmocka

$(HOSTS)/faulty: $(call objects,host,tests/hosts/faulty.c)
	$(LINK) -lseccomp

endif
