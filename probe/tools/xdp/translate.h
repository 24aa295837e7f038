// Classic BPF as eBPF, so that a filter runs as machine code inside our programs.
#pragma once

#include "common/memory.h"
#include "tools/xdp/filter.h"

#include <linux/bpf.h>

typedef VEC(struct bpf_insn) insn_list;

// Appends the filter for each call to XDP_FILTER_CALL in the program, and makes the call a jump
// to it. Returns -1 if the result would be too long for a jump to cross.
int translate_into(insn_list *program, const struct filter *filter);
