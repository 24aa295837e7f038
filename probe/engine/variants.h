// The built-in BPF objects of the handler; see bpf/variants/features.h.
#pragma once

#include "bpf/control.h"

// The smallest that serves these settings. Each returns NULL after saying why it failed.
struct bpf_object *variants_open_for_probes(const struct settings *settings);
struct bpf_object *variants_open_for_tracepoints(void);
