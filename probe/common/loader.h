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
// For a result of a bpf() call. If that is a negative errno, this says what to do about it and
// returns it; otherwise it returns 0.
int loader_explain(int result, const char *capabilities);
// The contents of a BPF_F_MMAPABLE array, mapped until the program ends.
void *loader_share(struct bpf_object *object, const char *map_name);
