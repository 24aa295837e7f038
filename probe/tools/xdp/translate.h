// Classic BPF as eBPF, so that a filter runs as machine code inside our programs.
#pragma once

#include "common/memory.h"
#include "tools/xdp/filter.h"

#include <linux/bpf.h>

typedef VEC(struct bpf_insn) insn_list;

// Appends a copy of the filter for each call to XDP_FILTER_CALL in the program, and turns the call
// into a jump to that copy. Returns -E2BIG if a jump would not fit its 16-bit offset.
int translate_into(insn_list *program, const struct filter *filter);
