#include "tools/xdp/report.h"

#include "common/clock.h"
#include "common/prometheus.h"

struct row {
	const char *action;
	int cpu; // -1 for the sum
	struct xdp_volume total;
	double pps, mbps;
};

typedef VEC(struct row) row_list;

// Each action's sum, followed by the CPUs that have a share in it.
static row_list make_rows(const struct reading *now, const struct reading *before)
{
	double seconds = (double)MAX(now->elapsed_ns - before->elapsed_ns, 1) / NS_PER_S;
	row_list rows = { 0 };

	for (int action = 0; action < XDP_ACTIONS; action++)
		for (size_t i = 0; i < now->count; i++) {
			struct xdp_volume total = now->tallies[i].actions[action];
			struct xdp_volume earlier = before->tallies[i].actions[action];
			struct row row = {
				.action = action_name(action),
				.cpu = (int)i - 1,
				.total = total,
				.pps = (double)(total.packets - earlier.packets) / seconds,
				.mbps = (double)(total.bytes - earlier.bytes) * 8 / 1e6 / seconds,
			};

			if (row.cpu < 0 || total.packets)
				vec_push(&rows, row);
		}
	return rows;
}

static void report_text(struct sink *sink, const row_list *rows)
{
	sink_printf(sink, "%-13s %14s %17s %13s %12s\n", "ACTION", "PACKETS", "BYTES", "PACKETS/S",
		    "MBIT/S");
	vec_each(row, rows) {
		if (row->cpu < 0)
			sink_printf(sink, "%-13s", row->action);
		else
			sink_printf(sink, "  cpu %-7d", row->cpu);
		sink_printf(sink, " %14llu %17llu %13.1f %12.3f\n", row->total.packets,
			    row->total.bytes, row->pps, row->mbps);
	}
}

static void report_json(struct sink *sink, const row_list *rows, uint64_t elapsed_ns)
{
	vec_each(row, rows) {
		if (row->cpu < 0)
			sink_text(sink, "{\"type\":\"stats\"");
		else
			sink_printf(sink, "{\"type\":\"cpu_stats\",\"cpu\":%d", row->cpu);
		sink_printf(sink,
			    ",\"action\":\"%s\",\"packets\":%llu,\"bytes\":%llu,\"pps\":%.3f,"
			    "\"mbps\":%.6f,\"elapsed_ns\":%llu}\n",
			    row->action, row->total.packets, row->total.bytes, row->pps, row->mbps,
			    (unsigned long long)elapsed_ns);
	}
}

static void put_sample(struct sink *sink, const char *name, const char *device,
		       const struct row *row, uint64_t value)
{
	struct sink labels;

	sink_open_memory(&labels);
	prometheus_label(&labels, "device", device);
	if (row)
		prometheus_label(&labels, "action", row->action);
	if (row && row->cpu >= 0) {
		prometheus_start_label(&labels, "cpu");
		sink_u64(&labels, row->cpu);
		prometheus_end_label(&labels);
	}
	prometheus_sample(sink, name, sink_string(&labels), value);
	sink_discard(&labels);
}

static void put_counter(struct sink *sink, const char *name, const char *help, const char *device,
			uint64_t value)
{
	prometheus_family(sink, name, "counter", help);
	put_sample(sink, name, device, NULL, value);
}

// Each CPU's share has names of its own, so that summing a metric counts nothing twice.
static void report_prometheus(struct sink *sink, const row_list *rows, const char *device,
			      const struct reading *now)
{
	static const struct family {
		const char *name, *help;
		bool bytes, per_cpu;
	} families[] = {
		{ "xdpprobe_packets_total", "Packets by XDP action.", false, false },
		{ "xdpprobe_bytes_total", "Bytes by XDP action.", true, false },
		{ "xdpprobe_cpu_packets_total", "Packets by XDP action and CPU.", false, true },
		{ "xdpprobe_cpu_bytes_total", "Bytes by XDP action and CPU.", true, true },
	};

	for (const struct family *family = families; family < families + LENGTH(families);
	     family++) {
		if (family->per_cpu && now->count == 1)
			continue;
		prometheus_family(sink, family->name, "counter", family->help);
		vec_each(row, rows)
			if ((row->cpu >= 0) == family->per_cpu)
				put_sample(sink, family->name, device, row,
					   family->bytes ? row->total.bytes : row->total.packets);
	}
	put_counter(sink, "xdpprobe_filtered_total", "Packets that the filter left out.", device,
		    now->tallies[0].filtered);
	put_counter(sink, "xdpprobe_lost_total", "Packets that the filter could not judge.", device,
		    now->tallies[0].lost);
}

void report(struct sink *sink, enum format format, const char *device, const struct reading *now,
	    const struct reading *before)
{
	row_list rows = make_rows(now, before);

	if (format != FORMAT_JSON && sink->written && !sink->replaces)
		sink_text(sink, "\n");
	if (format == FORMAT_TEXT)
		report_text(sink, &rows);
	else if (format == FORMAT_JSON)
		report_json(sink, &rows, now->elapsed_ns);
	else
		report_prometheus(sink, &rows, device, now);
	sink_end_record(sink);
	sink_flush(sink);
	vec_free(&rows);
}
