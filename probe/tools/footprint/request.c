#include "tools/footprint/request.h"

#include "bpf/tools/footprint/footprint.h"
#include "cli/common/options.h"
#include "common/clock.h"

#include <ctype.h>
#include <string.h>

enum { SERVICE_NAME_MAX = 200, REPEAT_MAX = 1000, BUFFER_KB_LEAST = 8, BUFFER_KB_MOST = 1 << 20 };
enum { OPTION_SYSCALLS = OPTION_LONG_ONLY, OPTION_LOAD, OPTION_REPEAT, OPTION_BUFFER };

static const struct option_spec options[] = {
	{ .help = "Options" },
	{ 'o', "output", "DIR", "write the lists, process trees and summary to this folder" },
	{ 'd', "duration", "TIME", "end a run after this long: 500ms, 10s, 2m" },
	{ OPTION_LOAD, "load", "COMMAND",
	  "run this shell command, unmeasured; the run ends with it" },
	{ OPTION_REPEAT, "repeat", "N", "make N runs; give their spread and their union" },
	{ OPTION_SYSCALLS, "syscalls", NULL, "measure system calls alone, which needs no ftrace" },
	{ OPTION_BUFFER, "buffer-kb", "N",
	  "ftrace buffer for each service and CPU (up to 16384 by default)" },
	{ 0 },
};

static const struct command_line command_line = {
	.name = "kfootprint",
	.synopsis =
		"Usage: kfootprint [OPTION...] [NAME=PID | NAME=CGROUP_DIR]... [-- COMMAND ARG...]\n"
		"       kfootprint diff DIR_OR_LIST DIR_OR_LIST\n"
		"\n"
		"Lists the kernel functions and system calls that each service reaches. A service is\n"
		"a process with its descendants, a cgroup v2 subtree, or a command to launch.\n",
	.examples =
		"  sudo kfootprint -o results/cat -- cat /proc/version\n"
		"  sudo kfootprint web=1577499 mongo=1577438 --load ./drive.sh -o results/run1\n"
		"  sudo kfootprint --syscalls -d 1m ssh=/sys/fs/cgroup/system.slice/ssh.service\n"
		"  kfootprint diff results/run1 results/run2\n",
	.options = options,
};

static bool fits_file_name(char byte)
{
	return byte != '/' && !iscntrl((unsigned char)byte);
}

static void add_service(struct request *request, struct service service)
{
	if (request->services.count == FOOTPRINT_SERVICES_MAX)
		options_refuse(
			"at most %d services can be measured at once; split them over several runs",
			FOOTPRINT_SERVICES_MAX);
	vec_each(other, &request->services)
		if (strcmp(other->name, service.name) == 0)
			options_refuse("two services are named '%s'; give one another name",
				       service.name);
	vec_push(&request->services, service);
}

static void add_named_service(struct request *request, const char *word)
{
	size_t length = strcspn(word, "=");
	struct service service = { .kind = SERVICE_CGROUP, .target = word + length + 1 };

	if (!length || !word[length] || !*service.target)
		options_refuse(
			"'%s' is not NAME=PID or NAME=CGROUP_DIR; a command to launch goes after --",
			word);
	for (size_t i = 0; i < length; i++)
		if (!fits_file_name(word[i]) || i == SERVICE_NAME_MAX)
			options_refuse(
				"the name in '%s' becomes part of file names: it takes up to %d bytes, "
				"with no slash or control character",
				word, SERVICE_NAME_MAX);
	if (!service.target[strspn(service.target, "0123456789 ,\n-")]) {
		service.kind = SERVICE_PROCESS;
		service.pid =
			(pid_t)options_number("NAME=PID", service.target, 1, FOOTPRINT_THREAD_IDS);
	}
	service.name = xstrndup(word, length);
	add_service(request, service);
}

static void add_command(struct request *request)
{
	const char *program = request->command[0];
	char *name;

	if (!program || !*basename(program))
		options_refuse("no command follows --");
	name = xstrndup(basename(program), SERVICE_NAME_MAX);
	for (char *byte = name; *byte; byte++)
		if (!fits_file_name(*byte))
			*byte = '_';
	add_service(request,
		    (struct service){ .name = name, .kind = SERVICE_COMMAND, .target = program });
}

static void take_option(void *context, int id, const char *value)
{
	struct request *request = context;

	switch (id) {
	case 'o':
		if (!*value)
			options_refuse("-o takes the name of a folder");
		request->output = value;
		break;
	case 'd':
		request->duration_ns = options_duration_ns("-d", value, NS_PER_MS);
		break;
	case OPTION_LOAD:
		if (request->load)
			options_refuse("--load is given twice; join the commands with ; or &");
		request->load = value;
		break;
	case OPTION_REPEAT:
		request->repeat = options_number("--repeat", value, 1, REPEAT_MAX);
		break;
	case OPTION_SYSCALLS:
		request->syscalls_only = true;
		break;
	case OPTION_BUFFER:
		request->buffer_kb =
			options_number("--buffer-kb", value, BUFFER_KB_LEAST, BUFFER_KB_MOST);
		break;
	default:
		add_named_service(request, value);
	}
}

void request_parse(struct request *request, int argc, char **argv)
{
	*request = (struct request){ .repeat = 1 };
	request->command = options_parse(&command_line, argc, argv, take_option, request);
	if (request->command)
		add_command(request);
	if (!request->services.count)
		options_refuse(
			"name a service as NAME=PID or NAME=CGROUP_DIR, or launch one with -- COMMAND");
	if (request->repeat > 1 && !request->duration_ns && !request->load && !request->command)
		options_refuse(
			"--repeat needs runs that end: add -d, --load or a command to launch");
}

void request_free(struct request *request)
{
	vec_each(service, &request->services)
		free(service->name);
	vec_free(&request->services);
}

static const struct option_spec no_options[] = { { 0 } };

static const struct command_line diff_command_line = {
	.name = "kfootprint",
	.synopsis =
		"Usage: kfootprint diff DIR_OR_LIST DIR_OR_LIST\n"
		"\n"
		"Shows what only the first side reaches (<) and what only the second does (>).\n"
		"Folders are compared service by service, or else, if each holds one, with each other.\n\n",
	.examples = "  kfootprint diff results/runc results/gvisor\n"
		    "  kfootprint diff results/run1/trace_web.list results/run1/trace_mongo.list\n",
	.options = no_options,
};

static void take_diff_path(void *context, int id, const char *path)
{
	struct diff_request *request = context;

	(void)id;
	if (request->right)
		options_refuse("diff compares two folders or lists; '%s' is a third", path);
	*(request->left ? &request->right : &request->left) = path;
}

struct diff_request request_parse_diff(int argc, char **argv)
{
	struct diff_request request = { 0 };
	char **rest = options_parse(&diff_command_line, argc, argv, take_diff_path, &request);

	while (rest && *rest)
		take_diff_path(&request, OPTION_OPERAND, *rest++);
	if (!request.right)
		options_refuse("diff compares two folders or lists");
	return request;
}
