# It has no debug data, and only its exported symbols.
$(BUILD)/tests/usdtprobe/kitchen: tests/integration/usdtprobe/programs/kitchen.cc
	@mkdir -p $(@D)
	$(ARCH)-linux-gnu-g++ -O2 -s -rdynamic $(CASE_FLAGS) -o $@ $<

usdtprobe_FIXTURES += $(BUILD)/tests/usdtprobe/kitchen
