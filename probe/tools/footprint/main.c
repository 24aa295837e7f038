// kfootprint: which kernel functions and system calls a service reaches.
#include "common/stop.h"
#include "tools/footprint/diff.h"
#include "tools/footprint/folder.h"
#include "tools/footprint/measure.h"
#include "tools/footprint/report.h"

static int make_runs(struct monitor *monitor, struct kernel *kernel, struct result *result)
{
	for (size_t number = 1; number <= monitor->request->repeat; number++) {
		struct run run = result_new_run(result);
		int error = measure_run(monitor, kernel, number, &run);

		if (error) {
			result_free_run(result, &run);
			return error;
		}
		result_add_run(result, &run);
		if (run.load_status > 0)
			return diag_error(
				ECANCELED,
				"the load failed with status %d, so the services may have reached "
				"less than they would; check the --load command",
				run.load_status);
		if (stop_requested())
			break;
	}
	return 0;
}

// A result with losses is written like any other, but counts as a failure.
static int report(const struct request *request, const struct result *result, int folder)
{
	int error = folder >= 0 ? folder_write(folder, request, result) : 0;
	struct sink table;

	sink_open(&table, NULL);
	report_table(request, result, &table);
	report_losses(request, result);
	if (folder < 0)
		diag_note("-o DIR would keep the lists");
	error = sink_close(&table) ?: error;
	return error ?: result_is_complete(result) ? 0 : -ENODATA;
}

static int command_status(const struct result *result)
{
	vec_each(run, &result->runs)
		if (run->command_status > 0)
			return run->command_status;
	return EXIT_SUCCESS;
}

// What was measured is reported even if a later run fails. This and the next two functions return
// the launched command's exit status, 0 if there is none, or a negative errno.
static int measure_and_report(struct monitor *monitor, struct kernel *kernel)
{
	const struct request *request = monitor->request;
	AUTO_CLOSE int folder = request->output ? folder_claim(request->output) : -1;
	struct result result;
	int error, status;

	if (request->output && folder < 0)
		return folder;
	result_init(&result, request->services.count);
	error = make_runs(monitor, kernel, &result);
	if (result.runs.count)
		error = report(request, &result, folder) ?: error;
	status = error ?: command_status(&result);
	result_free(&result);
	return status;
}

static int measure_with(const struct request *request, struct kernel *kernel)
{
	struct monitor monitor;
	int status = monitor_open(&monitor, request) ?: measure_and_report(&monitor, kernel);

	monitor_close(&monitor);
	return status;
}

static int measure_functions(const struct request *request)
{
	struct kernel kernel;
	int status = kernel_open(&kernel) ?: measure_with(request, &kernel);

	kernel_close(&kernel);
	return status;
}

static int diff_main(int argc, char **argv)
{
	struct diff_request request = request_parse_diff(argc, argv);

	return diff_print(request.left, request.right) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct request request;
	int status;

	if (argc > 1 && strcmp(argv[1], "diff") == 0)
		return diff_main(argc - 1, argv + 1);
	request_parse(&request, argc, argv);
	stop_init();
	signal(SIGCHLD, SIG_DFL); // if it were ignored, waitpid would give no exit status
	status = request.syscalls_only ? measure_with(&request, NULL) : measure_functions(&request);
	request_free(&request);
	return status < 0 ? EXIT_FAILURE : status;
}
