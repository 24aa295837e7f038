// A packet as text or JSON. With `hex`, its captured bytes too.
#pragma once

#include "common/sink.h"
#include "tools/xdp/packet.h"

void print_text(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes, bool hex);
void print_json(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes, bool hex);
