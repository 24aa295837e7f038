// A filter in tcpdump's language, as classic BPF.
#pragma once

#include "common/diag.h"

#include <stddef.h>
#include <stdint.h>

// libpcap's and the kernel's headers each define a struct bpf_insn, so no file can include both.
struct filter_step {
	uint16_t code;
	uint8_t if_true, if_false;
	uint32_t k;
};

struct filter {
	struct filter_step *steps; // the caller frees it
	size_t count;		   // 0 for no filter
};

// Returns -EUSAGE for a mistake in the text. The device is needed for its netmask, which libpcap
// uses to compile "ip broadcast".
int filter_compile(struct filter *filter, const char *text, const char *device);
// A bound on how many of a packet's first bytes the filter reads; UINT32_MAX if there is none.
uint32_t filter_reach(const struct filter *filter);
// How many bytes the step reads from the packet.
unsigned filter_load_size(const struct filter_step *step);
