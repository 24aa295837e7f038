# XDP programs for xdpprobe to find on a device, with and without BTF.
xdpprobe_FIXTURES += $(patsubst %,$(BUILD)/tests/xdpprobe/%.bpf.o,resident resize bare)

$(BUILD)/tests/xdpprobe/bare.bpf.o: BPF_CFLAGS += -g0
$(BUILD)/tests/xdpprobe/%.bpf.o: tests/integration/xdpprobe/bpf/%.bpf.c | packages-present
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<
