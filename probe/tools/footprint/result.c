#include "tools/footprint/result.h"

#include <time.h>

const struct list_names list_names[LIST_KINDS] = {
	[LIST_FUNCTIONS] = { "trace_", "functions" },
	[LIST_SYSCALLS] = { "syscalls_", "syscalls" },
};

void result_init(struct result *result, size_t service_count)
{
	*result = (struct result){ .service_count = service_count,
				   .unions = xcalloc(service_count, sizeof *result->unions),
				   .started = time(NULL) };
}

struct run result_new_run(const struct result *result)
{
	return (struct run){ .footprints = xcalloc(result->service_count, sizeof(struct footprint)),
			     .load_status = STATUS_NONE,
			     .command_status = STATUS_NONE };
}

void result_add_run(struct result *result, const struct run *run)
{
	vec_push(&result->runs, *run);
	for (size_t i = 0; i < result->service_count; i++) {
		for (int kind = 0; kind < LIST_KINDS; kind++)
			names_add_all(&result->unions[i].lists[kind],
				      &run->footprints[i].lists[kind]);
		for (int kind = 0; kind < LOSS_KINDS; kind++)
			result->unions[i].lost[kind] += run->footprints[i].lost[kind];
	}
}

static bool is_in_every_run(const struct result *result, size_t service, enum list_kind kind,
			    const char *name)
{
	vec_each(run, &result->runs)
		if (!names_contain(&run->footprints[service].lists[kind], name))
			return false;
	return true;
}

struct spread result_spread(const struct result *result, size_t service, enum list_kind kind)
{
	const name_list *all = &result->unions[service].lists[kind];
	struct spread spread = { .least = all->count, .in_any_run = all->count };

	vec_each(run, &result->runs) {
		size_t count = run->footprints[service].lists[kind].count;

		spread.least = MIN(spread.least, count);
		spread.most = MAX(spread.most, count);
		spread.mean += (double)count / (double)result->runs.count;
	}
	vec_each(name, all)
		spread.in_every_run += is_in_every_run(result, service, kind, *name);
	return spread;
}

bool footprint_is_complete(const struct footprint *footprint)
{
	for (int kind = 0; kind < LOSS_KINDS; kind++)
		if (footprint->lost[kind])
			return false;
	return true;
}

bool result_is_complete(const struct result *result)
{
	for (size_t i = 0; i < result->service_count; i++)
		if (!footprint_is_complete(&result->unions[i]))
			return false;
	return true;
}

static void free_footprints(struct footprint *footprints, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (int kind = 0; kind < LIST_KINDS; kind++)
			names_free(&footprints[i].lists[kind]);
		tree_free(&footprints[i].tree);
	}
	free(footprints);
}

void result_free_run(const struct result *result, struct run *run)
{
	free_footprints(run->footprints, result->service_count);
}

void result_free(struct result *result)
{
	vec_each(run, &result->runs)
		result_free_run(result, run);
	vec_free(&result->runs);
	free_footprints(result->unions, result->service_count);
}
