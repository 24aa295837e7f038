// DWARF: all that a site or a function can ask of it, down to the steps.
#include "dwarf/debug_data.h"
#include "dwarf/debug_info.h"
#include "plan/compile_location.h"
#include "query/composite.h"

#include <assert.h>
#include <sys/mman.h>

enum { SITES_MAX = 16, VARIABLES_MAX = 32, MEMBERS_MAX = 256 };

static void complete(const struct type *type, unsigned int depth, size_t *members_left)
{
	const struct layout *layout;

	while (type->target)
		type = type->target;
	if (depth == 8 || type->kind != TYPE_STRUCT || type_layout(type, 8, &layout))
		return;
	vec_each(member, &layout->members) {
		if (!*members_left)
			return;
		--*members_left;
		complete(member->type, depth + 1, members_left);
	}
}

static void use(const struct debug_variable *variable)
{
	step_list steps = { 0 };
	struct builder builder = { .site = &(struct site){ .pointer_size = 8 }, .steps = &steps };

	complete(variable->type, 0, &(size_t){ MEMBERS_MAX });
	compile_location_address(&builder, variable->location, REGISTER_FIRST_FREE);
	compile_location_bytes(&builder, variable->location, 4, &type_u64, REGISTER_FIRST_FREE);
	assert(steps.count < PLAN_STEPS_MAX);
	vec_each(step, &steps)
		assert(step->result >= REGISTER_FIRST_FREE && step->result < REGISTER_COUNT &&
		       step->a < REGISTER_COUNT && step->b < REGISTER_COUNT);
	vec_free(&steps);
}

static void use_all(debug_variable_list *variables)
{
	for (size_t i = 0; i < MIN(variables->count, VARIABLES_MAX); i++)
		use(&variables->items[i]);
	vec_free(variables);
}

static void ask_at(const struct debug_place *place)
{
	static const char *const names[] = { "count", "total", "app::limit", "per_thread", "BUSY" };
	const struct enumerator *enumerator;
	debug_variable_list locals = { 0 };
	struct debug_variable variable;
	struct debug_function function;
	const struct type *type;

	debug_list_locals(place, &locals);
	use_all(&locals);
	for (size_t i = 0; i < LENGTH(names); i++)
		if (!debug_find_variable(place, names[i], &variable))
			use(&variable);
	debug_find_enumerator(place, "BUSY", &enumerator);
	if (!debug_find_type(place, "app::Task", &type))
		complete(type, 0, &(size_t){ MEMBERS_MAX });
	if (!debug_find_function(place, &function)) {
		use(&function.result);
		use_all(&function.parameters);
	}
}

static bool wants_all(void *context, const struct debug_inlined_copy *function)
{
	(void)context;
	(void)function;
	return true;
}

static int ask_at_copy(void *info, const struct debug_inlined_copy *copy)
{
	ask_at(&(struct debug_place){ info, PLACE_WITHIN, copy->entry, .inlined_die = copy->die });
	return -ECANCELED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);
	struct debug_enumerations enumerations = { 0 };
	struct usdt_file file;

	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = debug_data_on_bus_error,
				       .sa_flags = SA_SIGINFO },
		  NULL);
	unsetenv("DEBUGINFOD_URLS");
	if (write(fd, data, size) != (ssize_t)size)
		abort();
	if (usdt_file_read(&file, fd, "/nonexistent/elf", -1))
		return 0;

	// The seeds have a probe at the start of each function.
	struct debug_info *info = debug_info_of(&file, &enumerations);
	for (size_t i = 0; i < MIN(file.site_count, SITES_MAX); i++)
		for (enum debug_place_kind kind = PLACE_WITHIN; kind <= PLACE_RETURN; kind++)
			ask_at(&(struct debug_place){ info, kind, file.sites[i].address,
						      .is_global = true });
	debug_each_inlined_copy(info, wants_all, ask_at_copy, info);
	usdt_file_free(&file);
	debug_enumerations_free(&enumerations);
	return 0;
}
