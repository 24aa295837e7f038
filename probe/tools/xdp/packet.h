// A captured packet, as every transport delivers it and every format takes it.
#pragma once

#include "bpf/tools/xdp/layout.h"

#include <stdint.h>

// `bytes` holds record->captured bytes. With XDP_AT_BOTH a packet comes twice in a row, its entry
// first.
typedef void packet_handler(void *context, const struct xdp_record *record, const uint8_t *bytes);

static inline const char *point_name(enum xdp_point point)
{
	return point == XDP_AT_ENTRY ? "entry" : "exit";
}

static inline const char *action_name(unsigned action)
{
	static const char *const names[XDP_ACTIONS] = { "XDP_ABORTED", "XDP_DROP", "XDP_PASS",
							"XDP_TX", "XDP_REDIRECT" };

	return names[action];
}
