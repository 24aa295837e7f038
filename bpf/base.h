// What the handler and the hooks both start from. Maps of one name are shared between them.
#pragma once

#include "bpf/bound.h"
#include "bpf/control.h"

#include <stdbool.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct settings settings SEC(".rodata.settings");
struct control control;

// The engine sets the sizes that are left out here.
#define MAP(name, map_type, key_bytes, value_bytes, flags) \
	struct {                                           \
		__uint(type, map_type);                    \
		__uint(key_size, key_bytes);               \
		__uint(value_size, value_bytes);           \
		__uint(map_flags, flags);                  \
		__uint(max_entries, 1);                    \
	} name SEC(".maps")

static __always_inline void *array_item(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof value, (void *)address);
	return value;
}

// Each call of a helper costs about 10 ns, and a hit needs this one in several places. As it is
// declared const, the compiler keeps the first call's result for the others.
__attribute__((const)) static void *(*const current_task)(void) = (void *)
	BPF_FUNC_get_current_task_btf;

// The verifier checks this against the kernel's BTF, as it knows the offset.
#define TASK_MEMBER(type, task, offset) \
	(*(const volatile __typeof__(type) *)((const char *)(task) + (offset)))
