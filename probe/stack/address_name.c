// Names one address of code or data, for sym().
#include "stack/walk.h"

// Only mappings of code are known. A file's data lies next to its code, on either side.
static struct region nearest_region(const struct walk *walk, uint64_t address, bool is_above)
{
	const struct region *nearest = NULL;

	vec_each(region, &walk->space->regions)
		if (region->module && (region->start > address) == is_above &&
		    (!nearest || (region->start < nearest->start) == is_above))
			nearest = region;
	// Other files may have been there at other times.
	if (nearest)
		nearest = space_region_at(walk->space, nearest->start, walk->time_ns);
	return nearest ? *nearest : (struct region){ 0 };
}

static const char *name_in_file(struct unwinder *unwinder, struct walk *walk, uint64_t address,
				bool is_above)
{
	struct region region =
		walk->space ? nearest_region(walk, address, is_above) : (struct region){ 0 };
	const char *name = NULL;
	uint64_t bias;

	if (!region.module)
		return NULL;
	walk_start_reading(unwinder, region.module, NULL);
	if (region_bias(&region, &bias))
		name = module_name_address(region.module, &unwinder->names, address - bias);
	walk_end_reading(unwinder, walk, region.module, NULL);
	return name;
}

const char *unwinder_symbol(struct unwinder *unwinder, pid_t pid, uint64_t time_ns,
			    uint64_t address)
{
	struct walk walk = { .pid = pid, .time_ns = time_ns };
	const char *name;
	struct jit *jit;

	pthread_mutex_lock(&unwinder->lock);
	walk_find_space(unwinder, &walk);
	name = name_in_file(unwinder, &walk, address, false)
		       ?: name_in_file(unwinder, &walk, address, true);
	if (!name && (jit = walk_jit(&walk))) {
		walk_start_reading(unwinder, NULL, jit);
		name = jit_name(jit, &unwinder->jits, address, time_ns);
		walk_end_reading(unwinder, &walk, NULL, jit);
	}
	pthread_mutex_unlock(&unwinder->lock);
	return name;
}
