#include "stack/walk.h"

void walk_find_space(const struct unwinder *unwinder, struct walk *walk)
{
	const struct space *space = spaces_find(&unwinder->spaces, walk->pid, walk->time_ns);

	walk->space = space;
	walk->layout = space && space->changed_ns <= walk->time_ns ? space->layout : 0;
}

void walk_start_reading(struct unwinder *unwinder, struct module *module, struct jit *jit)
{
	module_hold(module);
	if (jit)
		jit->users++;
	pthread_mutex_unlock(&unwinder->lock);
}

void walk_end_reading(struct unwinder *unwinder, struct walk *walk, struct module *module,
		      struct jit *jit)
{
	pthread_mutex_lock(&unwinder->lock);
	if (module)
		module_finish_reading(&unwinder->spaces.modules, module);
	module_release(&unwinder->spaces.modules, module);
	jit_release(jit);
	walk_find_space(unwinder, walk);
}

bool region_bias(const struct region *region, uint64_t *bias)
{
	return module_image_bias(module_image_of(region->module), region->start, region->end,
				 region->offset, bias);
}
