// Capture files with nanosecond times: pcap, or pcapng where there are verdicts to keep.
// libpcap's writer is not used, because it has no pcapng and cannot tell how many packets a full
// disk took.
#pragma once

#include "common/sink.h"
#include "tools/xdp/packet.h"

void capture_begin(struct sink *sink, uint32_t snaplen, bool with_verdicts, bool with_exit);
// The entry and the exit of one packet share an `id`.
// `time_ns` is since 1970. Records have a verdict if and only if the file was begun with them.
void capture_packet(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes,
		    uint64_t time_ns, uint64_t id);
