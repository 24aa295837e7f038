// Opening and loading embedded BPF objects. libbpf speaks only if USDTPROBE_DEBUG is set.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

struct bpf_object *loader_open(const char *start, const char *end);
// `settings` is the value of the object's one constant, declared
// `const volatile struct ... settings SEC(".rodata.settings")`; NULL if it has none.
// `capabilities` names what the load needs, for the message when it is refused.
int loader_load(struct bpf_object *object, const void *settings, size_t size,
		const char *capabilities);
// The two halves of that: the first returns 0 or an errno, and the second explains it and returns
// -1.
int loader_try_load(struct bpf_object *object, const void *settings, size_t size);
int loader_refuse(int error, const char *capabilities);
// The contents of a BPF_F_MMAPABLE array, mapped until the program ends.
void *loader_share(struct bpf_object *object, const char *map_name);
