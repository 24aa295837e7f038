BENCH_PROGRAMS := $(BUILD)/bench/calls $(BUILD)/bench/floor $(BUILD)/bench/sites

$(BENCH_PROGRAMS): $(BUILD)/bench/%: tests/bench/%.c $(BUILD)/obj/usdtprobe.a
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -Wl,--as-needed -o $@ $^ $(call libraries,usdtprobe)

bench-build: $(BENCH_PROGRAMS)
