// kfootprint: which kernel functions and system calls a service reaches.
#include "common/stop.h"
#include "tools/footprint/diff.h"
#include "tools/footprint/folder.h"
#include "tools/footprint/measure.h"
#include "tools/footprint/report.h"

static int make_runs(struct census *census, struct kernel *kernel, struct result *result)
{
	for (size_t number = 1; number <= census->request->repeat; number++) {
		struct run run = result_new_run(result);

		if (measure_run(census, kernel, number, &run)) {
			result_free_run(result, &run);
			return -1;
		}
		result_add_run(result, &run);
		if (run.load_status > 0)
			return diag_fail(
				"the load failed with status %d, so the services may have reached "
				"less than they would; check the --load command",
				run.load_status);
		if (stop_requested())
			break;
	}
	return 0;
}

static int report(const struct request *request, const struct result *result, int folder)
{
	int status = folder >= 0 ? folder_write(folder, request, result) : 0;
	struct sink table;

	sink_open(&table, NULL);
	report_table(request, result, &table);
	report_losses(request, result);
	if (folder < 0)
		diag_note("-o DIR would keep the lists");
	return sink_close(&table) || status || !result_is_complete(result) ? -1 : 0;
}

static int command_status(const struct result *result)
{
	vec_each(run, &result->runs)
		if (run->command_status > 0)
			return run->command_status;
	return EXIT_SUCCESS;
}

// What was measured is reported even if a later run fails.
static int measure_and_report(struct census *census, struct kernel *kernel)
{
	const struct request *request = census->request;
	AUTO_CLOSE int folder = request->output ? folder_claim(request->output) : -1;
	struct result result;
	int status;

	if (request->output && folder < 0)
		return EXIT_FAILURE;
	result_init(&result, request->services.count);
	status = make_runs(census, kernel, &result);
	if (result.runs.count)
		status |= report(request, &result, folder);
	status = status ? EXIT_FAILURE : command_status(&result);
	result_free(&result);
	return status;
}

static int measure_with(const struct request *request, struct kernel *kernel)
{
	struct census census;
	int status =
		census_open(&census, request) ? EXIT_FAILURE : measure_and_report(&census, kernel);

	census_close(&census);
	return status;
}

static int measure_functions(const struct request *request)
{
	struct kernel kernel;
	int status = kernel_open(&kernel) ? EXIT_FAILURE : measure_with(request, &kernel);

	kernel_close(&kernel);
	return status;
}

int main(int argc, char **argv)
{
	struct request request;
	int status;

	if (argc > 1 && strcmp(argv[1], "diff") == 0)
		return diff_main(argc - 1, argv + 1);
	request_parse(&request, argc, argv);
	stop_init();
	signal(SIGCHLD, SIG_DFL); // if ignored, children would end without a status
	status = request.syscalls_only ? measure_with(&request, NULL) : measure_functions(&request);
	request_free(&request);
	return status;
}
