// Gives the maps of the BPF objects their sizes, and makes them.
#pragma once

#include "backend/sizing.h"

#include <bpf/libbpf.h>

#define SETTINGS_MAP ".rodata.settings"

// Completes the settings for the kernel, where many threads may be inside the handler at once.
void maps_complete_sizing(struct sizing *sizing);
// Sizes those of the object's maps that it has, before they are made.
void maps_set_sizes(struct bpf_object *object, const struct sizing *sizing);
// Makes a handler's maps ahead of its load, but for its settings and its ring.
int maps_make(struct bpf_object *object);
// Gives each question that pairs a map for its spans, if there are several.
int maps_make_span_maps(struct bpf_object *object, const struct sizing *sizing);
