#include "stack/unwinder.h"

#include "stack/outside_files.h"

#include <sys/eventfd.h>

#ifdef __aarch64__
#define KERNEL_MACHINE EM_AARCH64
#else
#define KERNEL_MACHINE EM_X86_64
#endif

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
enum { DEPTH_MAX = 4096, TRIMMED_STACK_BYTES = 4 << 20 };

struct known_stack {
	UT_hash_handle hh;
	struct stack stack;
};

struct unwinder *unwinder_new_for(int machine)
{
	struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);

	elf_version(EV_CURRENT);
	unwinder->machine = machine;
	unwinder->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	unwinder->jits.names = &unwinder->names;
	unwinder->scratch = xcalloc(1, sizeof(struct stack) + DEPTH_MAX * sizeof(char *));
	pthread_mutex_init(&unwinder->lock, NULL);
	return unwinder;
}

struct unwinder *unwinder_new(void)
{
	return unwinder_new_for(KERNEL_MACHINE);
}

static void free_stacks(struct unwinder *unwinder)
{
	struct known_stack *known = unwinder->stacks, *next;

	HASH_CLEAR(hh, unwinder->stacks);
	for (; known; known = next) {
		next = known->hh.next;
		free(known);
	}
	unwinder->stack_bytes = 0;
}

void unwinder_trim_stacks(struct unwinder *unwinder)
{
	if (unwinder->stack_bytes > TRIMMED_STACK_BYTES)
		free_stacks(unwinder);
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	free_stacks(unwinder);
	spaces_free(&unwinder->spaces);
	names_free(&unwinder->names);
	vec_free(&unwinder->jit_names);
	close_pointee(&unwinder->news_fd);
	pthread_mutex_destroy(&unwinder->lock);
	free(unwinder->scratch);
	free(unwinder);
}

void unwinder_map_live(struct unwinder *unwinder, pid_t pid, pid_t thread, uint64_t time_ns,
		       const struct code_mapping *mapping)
{
	pthread_mutex_lock(&unwinder->lock);
	spaces_map(&unwinder->spaces, pid, thread, time_ns, mapping);
	if (thread)
		outside_files_note_mapping(unwinder, pid, mapping);
	pthread_mutex_unlock(&unwinder->lock);
}

void unwinder_map(struct unwinder *unwinder, pid_t pid, uint64_t time_ns,
		  const struct code_mapping *mapping)
{
	unwinder_map_live(unwinder, pid, 0, time_ns, mapping);
}

void unwinder_fork(struct unwinder *unwinder, pid_t parent, pid_t child, uint64_t time_ns)
{
	pthread_mutex_lock(&unwinder->lock);
	spaces_fork(&unwinder->spaces, parent, child, time_ns);
	pthread_mutex_unlock(&unwinder->lock);
}

void unwinder_exec(struct unwinder *unwinder, pid_t pid, uint64_t time_ns)
{
	pthread_mutex_lock(&unwinder->lock);
	spaces_exec(&unwinder->spaces, pid, time_ns);
	pthread_mutex_unlock(&unwinder->lock);
}

void unwinder_exit(struct unwinder *unwinder, pid_t pid, uint64_t time_ns)
{
	pthread_mutex_lock(&unwinder->lock);
	spaces_exit(&unwinder->spaces, pid, time_ns);
	pthread_mutex_unlock(&unwinder->lock);
}

void unwinder_forget_before(struct unwinder *unwinder, uint64_t time_ns)
{
	pthread_mutex_lock(&unwinder->lock);
	spaces_forget_before(&unwinder->spaces, time_ns);
	pthread_mutex_unlock(&unwinder->lock);
}

// A JIT compiler may keep its code in a file that is no ELF file. A 32-bit process has another vDSO
// than the one that we read.
static bool has_code_of(const struct module *module, const struct walk *walk)
{
	return module->image.arch ? module->image.arch == walk->copy.arch
				  : !(walk->space->jit && jit_may_own(module->path));
}

static const struct code_point *look_up(struct unwinder *unwinder, struct walk *walk,
					uint64_t address)
{
	for (;;) {
		const struct region *region =
			walk->space ? space_region_at(walk->space, address, walk->time_ns) : NULL;
		struct module *module = region ? region->module : NULL;
		const struct code_point *point;
		struct point_key key;

		if (!module || (module->is_read && !has_code_of(module, walk)))
			return NULL;
		key = (struct point_key){ address - region->start + region->offset,
					  walk->has_lines };
		if ((point = module_find_point(module, key)))
			return point;
		walk_start_reading(unwinder, module, NULL);
		module_add_point(module, &unwinder->names, key);
		walk_end_reading(unwinder, walk, module, NULL);
	}
}

static inline const struct code_point *point_at(struct unwinder *unwinder, struct walk *walk,
						uint64_t address)
{
	struct cached_point *entry =
		&unwinder->cache[(address + (walk->layout << 20) + walk->has_lines) *
					 GOLDEN_RATIO >>
				 (64 - CACHE_BITS)];

	if (!walk->layout || entry->layout != walk->layout || entry->address != address ||
	    entry->has_lines != walk->has_lines) {
		const struct code_point *point = look_up(unwinder, walk, address);

		*entry = (struct cached_point){ walk->layout, address, point, walk->has_lines };
	}
	return entry->point;
}

// Signatures lie above the address bits, of which the kernel's configuration sets the number.
// Libraries and stacks lie near the top, and show it.
static uint64_t address_mask(const struct walk *walk)
{
	uint64_t bits = walk->copy.start | 1;

	if (!walk->copy.arch->signs_addresses)
		return UINT64_MAX;
	if (walk->space)
		bits |= walk->space->address_bits;
	return UINT64_MAX >> __builtin_clzll(bits);
}

static void start_walk(const struct unwinder *unwinder, const struct stack_sample *sample,
		       struct walk *walk, struct frame *frame)
{
	const struct arch *arch =
		unwinder->machine == EM_AARCH64 ? &arch_arm64 : arch_x86_of(sample->registers);
	uint64_t word_mask = UINT64_MAX >> (64 - 8 * arch->word_size);

	for (size_t i = 0; i < arch->column_count; i++)
		frame->registers[i] = sample->registers[arch->pt_regs_index[i]] & word_mask;
	frame->lost = UINT64_MAX << arch->column_count;
	frame->is_interrupted = true;
	frame->sp_is_guessed = false;
	walk->copy = (struct stack_copy){ .arch = arch,
					  .bytes = sample->bytes,
					  .start = frame->registers[arch->sp],
					  .size = sample->size };
	walk_find_space(unwinder, walk);
	walk->copy.address_mask = address_mask(walk);
}

// Fills the scratch stack.
static void walk_stack(struct unwinder *unwinder, const struct stack_sample *sample, bool has_lines)
{
	struct walk walk = { .pid = sample->pid,
			     .time_ns = sample->time_ns,
			     .has_lines = has_lines };
	struct stack *stack = unwinder->scratch;
	enum step step = STEP_TAKEN;
	struct frame frame;
	size_t depth = 0;

	start_walk(unwinder, sample, &walk, &frame);
	while (step == STEP_TAKEN && depth < DEPTH_MAX) {
		// A call that never returns may be the last instruction of its function.
		uint64_t address = frame.registers[walk.copy.arch->pc] - !frame.is_interrupted;
		const struct code_point *point = point_at(unwinder, &walk, address);
		const char *const *names;
		size_t count;

		if (point) {
			step = point->is_outermost ? STEP_AT_END
						   : frame_step(&frame, point->rule, &walk.copy);
			names = point->names;
			count = point->name_count;
		} else {
			step = outside_files_step(unwinder, &walk, address, &frame);
			names = unwinder->jit_names.items;
			count = unwinder->jit_names.count;
		}
		if (count > DEPTH_MAX - depth) {
			count = DEPTH_MAX - depth;
			step = STEP_FAILED;
		}
		for (size_t i = 0; i < count; i++)
			stack->frames[depth++] = names[i];
	}
	stack->depth = depth;
	stack->is_cut = step != STEP_AT_END;
}

static const struct stack *intern_stack(struct unwinder *unwinder, const struct stack *stack)
{
	size_t size = sizeof *stack + stack->depth * sizeof *stack->frames;
	struct known_stack *known;
	uint64_t mixed = 0;
	unsigned hash;

	for (size_t i = 0; i < stack->depth; i++)
		mixed = (mixed ^ mixed >> 32 ^ (uintptr_t)stack->frames[i]) * GOLDEN_RATIO;
	hash = mixed >> 32;
	HASH_FIND_BYHASHVALUE(hh, unwinder->stacks, stack, size, hash, known);
	if (!known) {
		known = xcalloc(1, sizeof *known + size - sizeof *stack);
		memcpy(&known->stack, stack, size);
		HASH_ADD_KEYPTR_BYHASHVALUE(hh, unwinder->stacks, &known->stack, size, hash, known);
		unwinder->stack_bytes += sizeof *known + size;
	}
	return &known->stack;
}

static const struct stack *unwind(struct unwinder *unwinder, const struct stack_sample *sample,
				  bool has_lines)
{
	pthread_mutex_lock(&unwinder->lock);
	walk_stack(unwinder, sample, has_lines);
	pthread_mutex_unlock(&unwinder->lock);
	return intern_stack(unwinder, unwinder->scratch);
}

const struct stack *unwinder_unwind(struct unwinder *unwinder, const struct stack_sample *sample)
{
	return unwind(unwinder, sample, false);
}

const struct stack *unwinder_unwind_with_lines(struct unwinder *unwinder,
					       const struct stack_sample *sample)
{
	return unwind(unwinder, sample, true);
}
