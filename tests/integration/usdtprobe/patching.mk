$(addprefix $(BUILD)/tests/usdtprobe/,roomy_plugin sbrk_plugin mlockall_plugin): PROGRAM_FLAGS = -shared -fPIC

.PHONY: stress-in-process
stress-in-process: test-programs-usdtprobe
	BUILD=$(BUILD) $(PYTHON) tests/integration/usdtprobe/patch_stress.py $(STRESS_ROUNDS)
