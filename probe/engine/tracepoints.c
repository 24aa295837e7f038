#include "engine/tracepoints.h"

#include "common/hook.h"
#include "query/enumeration.h"
#include "query/system_names.h"

#include <string.h>

static const char *const raw_tracepoints[] = { "raw_syscalls:sys_enter", "raw_syscalls:sys_exit" };

// A tracepoint has the name of the kernel's function, which is not always that of the call.
static const char *call_name(const char *function)
{
	static const char *const names[][2] = {
		{ "newstat", "stat" },		 { "newfstat", "fstat" },
		{ "newlstat", "lstat" },	 { "newuname", "uname" },
		{ "umount", "umount2" },	 { "sendfile64", "sendfile" },
		{ "fadvise64_64", "fadvise64" }, { "arm64_personality", "personality" },
	};

	for (size_t i = 0; i < LENGTH(names); i++)
		if (strcmp(function, names[i][0]) == 0)
			return names[i][1];
	return function;
}

// The name is sys_enter_NAME or sys_exit_NAME. Returns a negative number for any other.
static int system_call_of(const struct site *site, bool *is_exit)
{
	const char *name = strchr(site->name + strnlen(site->name, strlen("sys_")), '_');
	const struct enumerator *call;

	if (strcmp(site->provider, "syscalls") != 0 || !name)
		return -1;
	*is_exit = strncmp(site->name, "sys_exit_", strlen("sys_exit_")) == 0;
	call = enumeration_find(system_call_type(8)->enumeration, call_name(name + 1));
	return call && call->value < SYSTEM_CALLS_MAX ? (int)call->value : -1;
}

static int keep_link(struct engine *engine, int link)
{
	if (link >= 0)
		vec_push(&engine->hooks, link);
	return MIN(link, 0);
}

// The tracepoint of one system call can be preempted and skipped like a raw one. That of all calls
// cannot, and its record has the same fields in the same places.
int tracepoints_attach(struct engine *engine, const struct site *site, uint32_t first_step,
		       uint32_t first_step_32)
{
	const struct programs *programs = &engine->programs;
	bool is_exit = false;
	int call = engine->sizing.settings.hooks_get_records ? system_call_of(site, &is_exit) : -1;

	if (call < 0)
		return keep_link(engine,
				 hook_attach_by_id(programs->on_tracepoint, site->tracepoint.id,
						   COOKIE(first_step, first_step_32)));
	engine->control->system_call_steps[is_exit][call] = first_step + 1;
	if (engine->has_system_call_link[is_exit])
		return 0;
	engine->has_system_call_link[is_exit] = true;
	return keep_link(engine, hook_attach_by_name(programs->on_tracepoint, programs->tracefs,
						     raw_tracepoints[is_exit],
						     SYSTEM_CALL_COOKIE(is_exit)));
}
