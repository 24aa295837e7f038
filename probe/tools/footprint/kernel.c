#include "tools/footprint/kernel.h"

#include "common/procfs.h"
#include "common/tracefs.h"

#include <errno.h>
#include <tracefs.h>

#define ALTERNATIVE "--syscalls measures system calls without it"

// Returns each module's name and address, as a text that changes only when a module is loaded or
// unloaded. The reference counts in /proc/modules are left out, because they change all the time.
static char *read_modules(void)
{
	char *text = read_file_at(AT_FDCWD, "/proc/modules", NULL), *rest = text, *out = text;

	if (!text)
		return xstrdup("");
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		const char *address = strstr(line, " 0x");
		size_t name_length = strcspn(line, " "),
		       address_length = address ? strlen(address) : 0;

		out = (char *)memmove(out, line, name_length) + name_length;
		if (address)
			out = (char *)memmove(out, address, address_length) + address_length;
	}
	*out = 0;
	return text;
}

static int read_symbols(const struct kernel *kernel, struct symbols *symbols)
{
	char *functions = read_file_at(kernel->tracefs, "available_filter_functions", NULL);

	if (!functions && errno == EACCES)
		return diag_errno("not permitted to use ftrace; run with sudo. " ALTERNATIVE);
	if (!functions)
		return diag_errno(
			"this kernel refuses function tracing (available_filter_functions: %m); " ALTERNATIVE);
	symbols_parse(symbols, read_file_at(AT_FDCWD, "/proc/kallsyms", NULL), functions);
	if (!symbols->by_address.count)
		return diag_error(
			EPERM,
			"/proc/kallsyms hides the addresses that function tracing needs; run with "
			"sudo or CAP_SYSLOG, and with kernel.kptr_restrict below 2. " ALTERNATIVE);
	return 0;
}

// With this sysctl off, the function tracer starts without an error but records nothing.
static bool is_ftrace_switched_off(void)
{
	char *setting = read_file_at(AT_FDCWD, "/proc/sys/kernel/ftrace_enabled", NULL);
	bool is_off = setting && *setting == '0';

	free(setting);
	return is_off;
}

int kernel_open(struct kernel *kernel)
{
	char path[32];
	int error;

	*kernel = (struct kernel){ .tracefs = tracefs_open_root(), .modules = read_modules() };
	if (kernel->tracefs < 0)
		return diag_error(-kernel->tracefs, "function tracing needs tracefs; " ALTERNATIVE);
	snprintf(path, sizeof path, "/proc/self/fd/%d", kernel->tracefs);
	if (tracefs_set_tracing_dir(path))
		return diag_error(ENOMEM, "out of memory");
	error = read_symbols(kernel, &kernel->at_start);
	if (error)
		return error;
	if (is_ftrace_switched_off())
		return diag_error(
			ENODEV,
			"function tracing is switched off; 'sysctl kernel.ftrace_enabled=1' "
			"switches it on, and " ALTERNATIVE);
	call_filter_init(&kernel->filter, &kernel->at_start);
	return 0;
}

int kernel_symbols(struct kernel *kernel, const struct symbols **symbols)
{
	char *modules = read_modules();
	bool have_changed = strcmp(modules, kernel->modules) != 0;
	int error = 0;

	free(kernel->modules);
	kernel->modules = modules;
	if (have_changed) {
		symbols_free(&kernel->reloaded);
		error = read_symbols(kernel, &kernel->reloaded);
	}
	*symbols = kernel->reloaded.by_address.count ? &kernel->reloaded : &kernel->at_start;
	return error;
}

void kernel_close(struct kernel *kernel)
{
	call_filter_free(&kernel->filter);
	symbols_free(&kernel->at_start);
	symbols_free(&kernel->reloaded);
	free(kernel->modules);
	close_pointee(&kernel->tracefs);
}
