# XDP programs for xdpprobe to find on a device, with and without BTF.
xdpprobe_FIXTURES += $(BUILD)/tests/xdpprobe/resident.bpf.o $(BUILD)/tests/xdpprobe/bare.bpf.o

$(BUILD)/tests/xdpprobe/bare.bpf.o: BPF_CFLAGS += -g0
$(BUILD)/tests/xdpprobe/%.bpf.o: tests/integration/xdpprobe/bpf/%.bpf.c | packages-present
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<
