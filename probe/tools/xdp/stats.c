#include "common/clock.h"
#include "common/stop.h"
#include "tools/xdp/hook.h"
#include "tools/xdp/report.h"
#include "tools/xdp/run.h"
#include "tools/xdp/totals.h"

#include <poll.h>

struct stats {
	const struct command *command;
	struct hook hook;
	struct sink sink;
	uint64_t start_ns;
	struct reading now, before;
};

// Reports the tally that was just read, and keeps it as the base for the next report's rates.
static void report_tally(struct stats *stats, struct xdp_tally sum, uint64_t time_ns)
{
	struct reading now = stats->now;

	now.elapsed_ns = time_ns - stats->start_ns;
	now.tallies[0] = sum;
	memcpy(now.tallies + 1, stats->hook.cpu_tallies, (now.count - 1) * sizeof sum);
	report(&stats->sink, stats->command->format, stats->command->device, &now, &stats->before);
	stats->now = stats->before;
	stats->before = now;
}

static void report_at_intervals(struct stats *stats)
{
	uint64_t interval = stats->command->interval_ns, duration = stats->command->duration_ns;
	struct pollfd stop = { .fd = stop_fd(), .events = POLLIN };

	while (!stop_requested()) {
		uint64_t elapsed = clock_now_ns() - stats->start_ns;
		uint64_t next = interval ? (elapsed / interval + 1) * interval : 0;
		// A report that falls due at the very end is skipped, as the final report follows.
		bool due = next && (!duration || next < duration);

		if (poll(&stop, 1, clock_ms_until(due ? stats->start_ns + next : NEVER)) == 0)
			report_tally(stats, hook_tally(&stats->hook), clock_now_ns());
	}
}

static struct totals count(struct stats *stats)
{
	size_t tallies = 1 + (stats->command->per_cpu ? stats->hook.cpu_count : 0);
	struct xdp_tally sum;
	uint64_t end_ns;

	stats->now = (struct reading){ xcalloc(tallies, sizeof sum), tallies, 0 };
	stats->before = (struct reading){ xcalloc(tallies, sizeof sum), tallies, 0 };
	stats->start_ns = clock_now_ns();
	hook_start(&stats->hook, stats->command->duration_ns);
	report_at_intervals(stats);
	end_ns = clock_now_ns();
	sum = hook_settle(&stats->hook, NULL, NULL);
	// The last report's rates are for the whole run.
	memset(stats->before.tallies, 0, tallies * sizeof sum);
	stats->before.elapsed_ns = 0;
	report_tally(stats, sum, end_ns);
	free(stats->now.tallies);
	free(stats->before.tallies);
	return (struct totals){ .packets = sum.packets,
				.delivered = sum.packets - sum.filtered - sum.lost,
				.filtered = sum.filtered,
				.lost = sum.lost };
}

int run_stats(const struct command *command, const struct device *device,
	      const struct filter *filter)
{
	struct xdp_settings settings = {
		.job = command->shared_map ? XDP_JOB_COUNT_SHARED : XDP_JOB_COUNT_PER_CPU,
		.action = command->action,
	};
	struct stats stats = { .command = command };
	struct totals totals;
	int error = command->format == FORMAT_PROMETHEUS
			    ? sink_open_replacing(&stats.sink, command->output)
			    : sink_open(&stats.sink, command->output);

	if (error)
		return error;
	error = hook_open(&stats.hook, device, filter, settings, getpagesize(), command->mode);
	if (error) {
		sink_discard(&stats.sink);
		hook_close(&stats.hook);
		return error;
	}
	sink_start(&stats.sink);
	totals = count(&stats);
	if (command->format == FORMAT_JSON)
		totals_json(&stats.sink, &totals);
	error = sink_close(&stats.sink);
	error = hook_close(&stats.hook) ?: error;
	totals_note(&totals);
	return error;
}
