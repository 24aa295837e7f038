#include "stack/unwinder.h"

#include "stack/space.h"

#include <pthread.h>

#ifdef __aarch64__
#define KERNEL_MACHINE EM_AARCH64
#else
#define KERNEL_MACHINE EM_X86_64
#endif

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
enum { DEPTH_MAX = 4096, CACHE_BITS = 13, TRIMMED_STACK_BYTES = 4 << 20 };

// Spares a frame the search for its mapping, and then for its place in the file.
struct cached_point {
	uint64_t layout, address;
	const struct frame_rule *rule;
	const char *name;
};

struct known_stack {
	UT_hash_handle hh;
	struct stack stack;
};

struct unwinder {
	int machine;
	pthread_mutex_t lock; // over `spaces`; the rest belongs to the thread that unwinds
	struct space_table spaces;
	struct known_stack *stacks;
	size_t stack_bytes;
	struct stack *scratch;
	struct cached_point cache[1 << CACHE_BITS];
};

// One walk up a stack.
struct walk {
	const struct space *space;
	uint64_t time_ns;
	uint64_t layout; // 0 if the sample is older than the layout
	struct stack_copy copy;
	struct module *unread; // what the walk stopped for
};

static const char unknown_name[] = "[unknown]";
static const struct frame_rule outermost = { .is_outermost = true };

struct unwinder *unwinder_new_for(int machine)
{
	struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);

	elf_version(EV_CURRENT);
	unwinder->machine = machine;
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
	pthread_mutex_destroy(&unwinder->lock);
	free(unwinder->scratch);
	free(unwinder);
}

void unwinder_map(struct unwinder *unwinder, pid_t pid, uint64_t time_ns,
		  const struct code_mapping *mapping)
{
	pthread_mutex_lock(&unwinder->lock);
	spaces_map(&unwinder->spaces, pid, time_ns, mapping);
	pthread_mutex_unlock(&unwinder->lock);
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

// Fails if a file must be read first.
static bool look_up(struct unwinder *unwinder, struct walk *walk, uint64_t address,
		    struct cached_point *entry)
{
	const struct region *region =
		walk->space ? space_region_at(walk->space, address, walk->time_ns) : NULL;
	struct module *module = region ? region->module : NULL;
	const struct code_point *point;

	if (module && !module->is_read) {
		walk->unread = module;
		return false;
	}
	*entry = (struct cached_point){ walk->layout, address, NULL, unknown_name };
	// A 32-bit process has another vDSO than the one that we read.
	if (!module || (module->image.arch && module->image.arch != walk->copy.arch))
		return true;
	point = module_point(&unwinder->spaces.modules, module,
			     address - region->start + region->offset);
	entry->name = point->name;
	entry->rule = point->is_outermost ? &outermost : point->rule;
	return true;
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
	const struct space *space = spaces_find(&unwinder->spaces, sample->pid, sample->time_ns);
	uint64_t word_mask = UINT64_MAX >> (64 - 8 * arch->word_size);

	for (size_t i = 0; i < arch->column_count; i++)
		frame->registers[i] = sample->registers[arch->pt_regs_index[i]] & word_mask;
	frame->lost = UINT64_MAX << arch->column_count;
	frame->is_interrupted = true;
	frame->sp_is_guessed = false;
	*walk = (struct walk){
		.space = space,
		.time_ns = sample->time_ns,
		.layout = space && space->changed_ns <= sample->time_ns ? space->layout : 0,
		.copy = { .arch = arch,
			  .bytes = sample->bytes,
			  .start = frame->registers[arch->sp],
			  .size = sample->size },
	};
	walk->copy.address_mask = address_mask(walk);
}

// Fills the scratch stack, or returns a module that must be read first.
static struct module *walk_stack(struct unwinder *unwinder, const struct stack_sample *sample)
{
	struct stack *stack = unwinder->scratch;
	enum step step = STEP_TAKEN;
	struct frame frame;
	struct walk walk;
	size_t depth = 0;

	start_walk(unwinder, sample, &walk, &frame);
	while (step == STEP_TAKEN && depth < DEPTH_MAX) {
		// A call that never returns may be the last instruction of its function.
		uint64_t address = frame.registers[walk.copy.arch->pc] - !frame.is_interrupted;
		struct cached_point *entry =
			&unwinder->cache[(address + (walk.layout << 20)) * GOLDEN_RATIO >>
					 (64 - CACHE_BITS)];

		if ((!walk.layout || entry->layout != walk.layout || entry->address != address) &&
		    !look_up(unwinder, &walk, address, entry))
			return walk.unread;
		stack->frames[depth++] = entry->name;
		step = frame_step(&frame, entry->rule, &walk.copy);
	}
	stack->depth = depth;
	stack->is_cut = step != STEP_AT_END;
	return NULL;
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

// News of short processes must not wait while a large file is read.
static void read_unlocked(struct unwinder *unwinder, struct module *module)
{
	module_hold(module);
	pthread_mutex_unlock(&unwinder->lock);
	module_read(module);
	pthread_mutex_lock(&unwinder->lock);
	module_finish_reading(&unwinder->spaces.modules, module);
	module_release(&unwinder->spaces.modules, module);
}

const struct stack *unwinder_unwind(struct unwinder *unwinder, const struct stack_sample *sample)
{
	pthread_mutex_lock(&unwinder->lock);
	for (struct module *unread; (unread = walk_stack(unwinder, sample));)
		read_unlocked(unwinder, unread);
	pthread_mutex_unlock(&unwinder->lock);
	return intern_stack(unwinder, unwinder->scratch);
}
