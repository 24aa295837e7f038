#include "tools/footprint/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>

// Users store summaries. Within a version, fields are only ever added.
enum { SUMMARY_VERSION = 1 };

static const struct {
	const char *key, *explanation;
} losses[LOSS_KINDS] = {
	[LOSS_RECORDS] = { "records",
			   "records overran ftrace's buffers; raise --buffer-kb, and run with CAP_SYS_NICE" },
	[LOSS_UNTRACED_SYSCALLS] = { "untraced_syscalls",
				     "system calls went untraced, as threads joined the cgroup or took over a process by exec; "
				     "start the service first, or launch it after --" },
	[LOSS_FUNCTIONS] = { "functions",
			     "functions could not be followed as kernel modules came and went; measure again" },
	[LOSS_PROCESS_EVENTS] = { "process_events",
				  "births and execs came too fast to be read, and may be missing from its process tree" },
	[LOSS_CGROUP] = { "cgroups",
			  "cgroup was replaced by another of the same name; name its parent instead" },
	[LOSS_SKIPPED] = { "skipped",
			   "system calls or execs, of whatever process, were kept from BPF by the kernel; measure again with sudo" },
};

static void put_text(struct sink *sink, const char *before, const char *text)
{
	sink_text(sink, before);
	if (text)
		sink_json_string(sink, text);
	else
		sink_text(sink, "null");
}

static void put_status(struct sink *sink, const char *key, int status)
{
	if (status == STATUS_NONE)
		sink_printf(sink, ", \"%s\": null", key);
	else
		sink_printf(sink, ", \"%s\": %d", key, status);
}

static void put_machine(struct sink *sink)
{
	struct utsname machine;

	uname(&machine);
	put_text(sink, ",\n  \"host\": ", machine.nodename);
	put_text(sink, ",\n  \"kernel\": ", machine.release);
	put_text(sink, ",\n  \"kernel_build\": ", machine.version);
	put_text(sink, ",\n  \"architecture\": ", machine.machine);
}

static void put_runs(const struct result *result, struct sink *sink)
{
	static const char *const endings[] = { [ENDED_BY_EXIT] = "exit",
					       [ENDED_BY_LOAD] = "load",
					       [ENDED_BY_DURATION] = "duration",
					       [ENDED_BY_SIGNAL] = "signal" };

	sink_text(sink, ",\n  \"runs\": [");
	vec_each(run, &result->runs) {
		sink_printf(sink, "%s\n    {\"duration_ns\": %" PRIu64 ", \"ended_by\": \"%s\"",
			    run == result->runs.items ? "" : ",", run->duration_ns,
			    endings[run->ending]);
		put_status(sink, "load_status", run->load_status);
		put_status(sink, "command_status", run->command_status);
		sink_text(sink, "}");
	}
	sink_text(sink, "\n  ]");
}

static void put_list(const struct result *result, size_t service, enum list_kind kind,
		     struct sink *sink)
{
	struct spread spread = result_spread(result, service, kind);

	sink_printf(
		sink,
		"{\"union\": %zu, \"in_every_run\": %zu, \"min\": %zu, \"mean\": %.1f, \"max\": %zu, \"runs\": [",
		spread.in_any_run, spread.in_every_run, spread.least, spread.mean, spread.most);
	vec_each(run, &result->runs)
		sink_printf(sink, "%s%zu", run == result->runs.items ? "" : ", ",
			    run->footprints[service].lists[kind].count);
	sink_text(sink, "]}");
}

static size_t count_processes(const struct result *result, size_t service)
{
	size_t most = 0;

	vec_each(run, &result->runs)
		most = MAX(most, run->footprints[service].tree.nodes.count);
	return most;
}

static void put_service(const struct request *request, const struct result *result, size_t index,
			struct sink *sink)
{
	static const char *const kinds[] = { [SERVICE_PROCESS] = "process",
					     [SERVICE_CGROUP] = "cgroup",
					     [SERVICE_COMMAND] = "command" };
	const struct service *service = &request->services.items[index];

	put_text(sink, "\n    {\n      \"name\": ", service->name);
	put_text(sink, ",\n      \"kind\": ", kinds[service->kind]);
	put_text(sink, ",\n      \"target\": ", service->target);
	sink_printf(sink, ",\n      \"processes\": %zu", count_processes(result, index));
	for (enum list_kind kind = 0; kind < LIST_KINDS; kind++) {
		sink_printf(sink, ",\n      \"%s\": ", list_names[kind].key);
		if (kind < report_first_list(request))
			sink_text(sink, "null");
		else
			put_list(result, index, kind, sink);
	}
	sink_text(sink, ",\n      \"lost\": {");
	for (int kind = 0; kind < LOSS_KINDS; kind++)
		sink_printf(sink, "%s\"%s\": %" PRIu64, kind ? ", " : "", losses[kind].key,
			    result->unions[index].lost[kind]);
	sink_text(sink, "}\n    }");
}

static void put_command(char *const *command, struct sink *sink)
{
	sink_text(sink, ",\n  \"command\": ");
	for (char *const *word = command; word && *word; word++)
		put_text(sink, word == command ? "[" : ", ", *word);
	sink_text(sink, command ? "]" : "null");
}

void report_summary(const struct request *request, const struct result *result, struct sink *sink)
{
	uint64_t duration_ns = 0, lost = 0;
	char started[32];
	struct tm time;

	strftime(started, sizeof started, "%FT%TZ", gmtime_r(&result->started, &time));
	vec_each(run, &result->runs)
		duration_ns += run->duration_ns;
	for (size_t i = 0; i < result->service_count; i++)
		for (int kind = 0; kind < LOSS_KINDS; kind++)
			lost += result->unions[i].lost[kind];
	sink_printf(sink, "{\n  \"version\": %d", SUMMARY_VERSION);
	put_text(sink, ",\n  \"tool\": ", "kfootprint " VERSION);
	put_text(sink, ",\n  \"mode\": ", list_names[report_first_list(request)].key);
	put_machine(sink);
	put_text(sink, ",\n  \"started\": ", started);
	sink_printf(sink,
		    ",\n  \"duration_ns\": %" PRIu64 ",\n  \"lost\": %" PRIu64
		    ",\n  \"complete\": %s",
		    duration_ns, lost, lost ? "false" : "true");
	put_text(sink, ",\n  \"load\": ", request->load);
	put_command(request->command, sink);
	put_runs(result, sink);
	sink_text(sink, ",\n  \"services\": [");
	for (size_t i = 0; i < result->service_count; i++) {
		sink_text(sink, i ? "," : "");
		put_service(request, result, i, sink);
	}
	sink_text(sink, "\n  ]\n}\n");
}

static void put_count(const struct result *result, size_t service, enum list_kind kind,
		      struct sink *sink)
{
	struct spread spread = result_spread(result, service, kind);
	char range[2 * TEXT_NUMBER_MAX];

	sink_printf(sink, "  %9zu", spread.in_any_run);
	snprintf(range, sizeof range, "%zu-%zu", spread.least, spread.most);
	if (result->runs.count > 1)
		sink_printf(sink, "  %11s  %6zu", range, spread.in_every_run);
}

void report_table(const struct request *request, const struct result *result, struct sink *sink)
{
	static const char *const headings[] = {
		[LIST_FUNCTIONS] = "FUNCTIONS", [LIST_SYSCALLS] = "SYSCALLS"
	};
	size_t width = strlen("SERVICE");

	vec_each(service, &request->services)
		width = MAX(width, text_columns_escaped(service->name));
	sink_printf(sink, "%-*s", (int)width, "SERVICE");
	for (int kind = report_first_list(request); kind < LIST_KINDS; kind++)
		sink_printf(sink, "  %9s%s", headings[kind],
			    result->runs.count > 1 ? "     EACH RUN  ALWAYS" : "");
	sink_text(sink, "  PROCESSES\n");
	for (size_t i = 0; i < result->service_count; i++) {
		const char *name = request->services.items[i].name;

		sink_escaped(sink, name, strlen(name), ESCAPE_BARE);
		sink_pad(sink, text_columns_escaped(name), width);
		for (int kind = report_first_list(request); kind < LIST_KINDS; kind++)
			put_count(result, i, kind, sink);
		sink_printf(sink, "  %9zu%s\n", count_processes(result, i),
			    footprint_is_complete(&result->unions[i]) ? "" : "  incomplete");
	}
}

void report_losses(const struct request *request, const struct result *result)
{
	for (size_t i = 0; i < result->service_count; i++)
		for (int kind = 0; kind < LOSS_KINDS; kind++)
			if (result->unions[i].lost[kind])
				diag_note("the result for %s is incomplete: %" PRIu64 " %s",
					  request->services.items[i].name,
					  result->unions[i].lost[kind], losses[kind].explanation);
}
