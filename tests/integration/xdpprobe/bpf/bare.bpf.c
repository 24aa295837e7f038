// Passes everything. Built without BTF, it cannot be watched; it is also the benchmark's floor.
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("xdp.frags")
int pass_everything(void)
{
	return XDP_PASS;
}
