#include "common/clock.h"
#include "common/stop.h"
#include "tools/xdp/capture.h"
#include "tools/xdp/hook.h"
#include "tools/xdp/perf.h"
#include "tools/xdp/print.h"
#include "tools/xdp/run.h"
#include "tools/xdp/totals.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <sys/sysinfo.h>
#include <sys/timex.h>

enum { PERF_BUFFER_LEAST = 512 * 1024 };

struct dump {
	const struct command *command;
	struct hook hook;
	struct ring *ring;
	struct perf *perf; // NULL with the ring transport
	struct sink sink;
	uint64_t tai_offset_ns;
	uint64_t received, cut_short;
};

static void take_packet(void *context, const struct xdp_record *record, const uint8_t *bytes)
{
	struct dump *dump = context;
	const struct command *command = dump->command;
	// A record marked XDP_AT_ENTRY is followed by its exit record. The two count as one packet.
	bool is_whole = record->point != XDP_AT_ENTRY;
	uint64_t number = dump->received + 1;

	dump->received += is_whole;
	// Several CPUs can each submit what they take for the last packet of -n. Drop the extra
	// ones.
	if (number > command->limit && command->limit)
		return;
	dump->cut_short += record->captured < MIN(record->length, command->snaplen);
	if (command->capture_path)
		capture_packet(&dump->sink, record, bytes, record->time_ns - dump->tai_offset_ns,
			       number);
	else if (command->format == FORMAT_JSON)
		print_json(&dump->sink, record, bytes, command->hex);
	else
		print_text(&dump->sink, record, bytes, command->hex);
	if (!is_whole)
		return;
	sink_end_record(&dump->sink);
	if (number == command->limit)
		stop_request();
}

static void take_ring_record(void *context, const void *sample, size_t size)
{
	const struct xdp_record *record = sample;
	const uint8_t *bytes = (const uint8_t *)(record + 1);

	(void)size;
	take_packet(context, record, bytes);
	if (record->point == XDP_AT_ENTRY) {
		record = (const void *)(bytes + xdp_exit_offset(record));
		take_packet(context, record, (const uint8_t *)(record + 1));
	}
}

// BPF can read TAI but not UTC. They differ by whole seconds, whatever is done to the clock.
static uint64_t tai_offset_ns(void)
{
	struct timex clock = { 0 };

	adjtimex(&clock);
	return clock.tai * NS_PER_S;
}

static uint64_t drain(void *context)
{
	struct dump *dump = context;

	if (dump->command->capture_path)
		dump->tai_offset_ns = tai_offset_ns();
	if (dump->perf)
		perf_drain(dump->perf, take_packet, dump);
	else
		ring_drain(dump->ring, take_ring_record, dump);
	sink_flush(&dump->sink);
	return dump->received;
}

static size_t power_of_two_from(size_t size)
{
	return (size_t)1 << (64 - __builtin_clzll(size - 1));
}

static int open_transport(struct dump *dump, const struct device *device,
			  const struct filter *filter)
{
	const struct command *command = dump->command;
	// Perf is the default for watching another program, because there only perf can copy a
	// multi-buffer frame past its first buffer.
	bool perf = command->transport == TRANSPORT_PERF ||
		    (command->transport == TRANSPORT_ANY && device->program_id);
	size_t ring_size = perf ? (size_t)getpagesize() : power_of_two_from(command->buffer_size);
	size_t cpu_share = MAX(command->buffer_size / get_nprocs(), PERF_BUFFER_LEAST);
	struct xdp_settings settings = { .job = perf ? XDP_JOB_PERF : XDP_JOB_RING,
					 .action = XDP_PASS,
					 .limit = command->limit,
					 .snaplen = command->snaplen,
					 .wall_clock = command->capture_path != NULL,
					 .points = command->points,
					 .hidden_verdicts = command->hidden_verdicts };
	size_t record_size = sizeof(struct xdp_record) + roundup(command->snaplen, 8);
	struct hook *hook = &dump->hook;
	int error;

	error = hook_open(hook, device, filter, settings, ring_size, command->mode);
	if (error)
		return error;
	dump->ring = ring_open(hook_map_fd(hook, "ring"), ring_size,
			       command->points == XDP_AT_BOTH ? 2 * record_size : record_size,
			       &hook->control->reader_asleep);
	if (!dump->ring)
		return -errno;
	if (!perf)
		return 0;
	return perf_open(&dump->perf, hook_map_fd(hook, "perf_buffers"), hook->cpu_count,
			 power_of_two_from(cpu_share),
			 device->program_id && command->points & XDP_AT_ENTRY);
}

static struct totals receive(struct dump *dump)
{
	uint64_t limit = dump->command->limit;
	struct xdp_tally tally;

	hook_start(&dump->hook, dump->command->duration_ns);
	for (drain(dump); !stop_requested(); drain(dump))
		if (dump->perf)
			perf_wait(dump->perf, dump->ring, &dump->hook.control->reader_asleep);
		else
			ring_wait(dump->ring, -1, NEVER);
	tally = hook_settle(&dump->hook, drain, dump);
	if (limit && dump->received > limit)
		tally.packets -= dump->received - limit;
	if (tally.lost > tally.undecided)
		diag_note("packets came faster than they could be written; narrow the filter,"
			  " lower -s or raise -B");
	if (dump->cut_short)
		diag_note("cut %" PRIu64 " at the end of the frame's first buffer;"
			  " --transport perf reaches the rest",
			  dump->cut_short);
	return (struct totals){ .packets = tally.packets,
				.delivered = dump->sink.written,
				.filtered = tally.filtered,
				.lost = tally.lost + dump->sink.dropped };
}

static int close_output(struct dump *dump, const struct totals *totals)
{
	const struct command *command = dump->command;
	int error = 0;

	if (command->format == FORMAT_JSON) {
		// A capture file cannot hold the summary, so that goes to stdout.
		if (command->capture_path) {
			error = sink_close(&dump->sink);
			sink_open(&dump->sink, NULL);
		}
		totals_json(&dump->sink, totals);
	}
	return sink_close(&dump->sink) ?: error;
}

int run_dump(const struct command *command, const struct device *device,
	     const struct filter *filter)
{
	const char *path = command->capture_path ? command->capture_path : command->output;
	struct dump dump = { .command = command };
	struct totals totals;
	bool started;
	int error;

	if (!device->program_id && (command->hidden_verdicts || command->points & XDP_AT_EXIT))
		return diag_error(
			ENOENT,
			"%s has no XDP program, so nothing judges or changes its packets; leave out %s",
			device->name, command->hidden_verdicts ? "--verdict" : "--at");
	error = sink_open(&dump.sink, path);
	if (error)
		return error;
	error = open_transport(&dump, device, filter);
	started = !error;
	if (started) {
		sink_start(&dump.sink);
		if (command->capture_path)
			capture_begin(&dump.sink, command->snaplen, device->program_id,
				      command->points & XDP_AT_EXIT);
		totals = receive(&dump);
		error = close_output(&dump, &totals);
	} else {
		sink_discard(&dump.sink);
	}
	perf_close(dump.perf);
	ring_close(dump.ring);
	error = hook_close(&dump.hook) ?: error;
	if (started)
		totals_note(&totals);
	return error;
}
