// A window from its start to its end, and what we write to it.
#include "common/clock.h"
#include "stub/plans.h"
#include "stub/state.h"
#include "target/maps.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

// The kernel follows no more than 2048 entries of a robust list.
enum { WINDOWS_MAX = 2000, HAS_FSGSBASE = 1 << 1 };

#define WITHDRAWAL_PATIENCE_NS (80 * NS_PER_MS)

_Static_assert(offsetof(struct window_memory, owner) == 0, "it follows the robust list's entry");

// The entry is in a private page before the window, where the process cannot change it.
static struct robust_list *robust_entry_of(const struct window_memory *memory)
{
	return (struct robust_list *)memory - 1;
}

static struct window_memory *memory_of(struct robust_list *entry)
{
	return (void *)(entry + 1);
}

static void unmap_window(const struct stubs *stubs, struct window_memory *memory)
{
	munmap((char *)memory - getpagesize(), getpagesize() + stubs->window_size);
}

static struct window_memory *map_window(const struct stubs *stubs, int fd)
{
	size_t page = getpagesize();
	char *start = mmap(NULL, page + stubs->window_size, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	if (mprotect(start, page, PROT_READ | PROT_WRITE) ||
	    mmap(start + page, stubs->window_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 fd, 0) == MAP_FAILED) {
		munmap(start, page + stubs->window_size);
		return NULL;
	}
	madvise(start + page, stubs->window_size, MADV_DONTFORK);
	madvise(start + page, stubs->window_size, MADV_DONTDUMP);
	return (void *)(start + page);
}

static enum stub_variant variant_for(const struct settings *settings)
{
	if (settings->question_count > 1)
		return VARIANT_SHARED;
	if (!(settings->features & ~STUB_STREAM_FEATURES))
		return VARIANT_STREAM;
	return settings->features & ~STUB_TABLE_FEATURES ? VARIANT_SHARED : VARIANT_TABLE;
}

static void take_chunk(struct chunk_pool *pool, uint32_t chunk)
{
	pool->is_taken[chunk / 64] |= 1ULL << chunk % 64;
}

static void fill_in(const struct stubs *stubs, struct window_memory *memory)
{
	const struct settings *settings = &stubs->sizing.settings;

	memory->run_settings = *settings;
	memory->layout = stubs->layout;
	memory->variant = variant_for(settings);
	memory->is_timed = (settings->features & (FEATURE_STREAM | FEATURE_PAIR)) != 0;
	memory->permit_span = memory->is_timed ? stubs->permit_times.ns : stubs->permit_times.ticks;
	memory->permit_ticks = stubs->permit_times.ticks;
	memory->reads_directly = stubs->permit_times.are_certain;
	memory->run_control.scope.permit_tag = stubs->run_tag;
	memory->needs_ids = memory->needs_permits = stubs_always_need_ids(stubs);
	take_chunk(&memory->pool, 0);
	for (uint32_t i = stubs->layout.first_own_chunk; i < stubs->layout.chunk_count; i++)
		take_chunk(&memory->pool, i);
	backend_set_questions(
		&(struct backend){ .sizing = &stubs->sizing, .control = &memory->run_control },
		stubs->plan->questions);
	memory->run_tag = stubs->run_tag;
}

static void follow_start(const struct stubs *stubs, struct window_memory *memory)
{
	__atomic_store_n(&memory->run_control.is_stopped,
			 stubs->has_ended || LOAD(stubs->uprobes->control->is_stopped),
			 __ATOMIC_SEQ_CST);
}

// From here on, the kernel clears the window's owner if this thread dies.
static void enlist(struct stubs *stubs, struct window *window)
{
	struct window_memory *memory = window->memory;

	pthread_mutex_lock(&stubs->lock);
	robust_entry_of(memory)->next = stubs->robust_list.list.next;
	__atomic_store_n(&stubs->robust_list.list.next, robust_entry_of(memory), __ATOMIC_RELEASE);
	stubs->robust_count++;
	memory->run_control.interval = LOAD(stubs->uprobes->control->interval);
	follow_start(stubs, memory);
	__atomic_store_n(&memory->owner, gettid(), __ATOMIC_RELEASE);
	vec_push(&stubs->added, window);
	pthread_mutex_unlock(&stubs->lock);
}

static void strike_off(struct stubs *stubs, struct window_memory *memory)
{
	struct robust_list *head = &stubs->robust_list.list, *before = head;

	pthread_mutex_lock(&stubs->lock);
	__atomic_store_n(&memory->owner, 0, __ATOMIC_SEQ_CST);
	while (before->next != head && before->next != robust_entry_of(memory))
		before = before->next;
	if (before->next != head) {
		before->next = before->next->next;
		stubs->robust_count--;
	}
	pthread_mutex_unlock(&stubs->lock);
}

static bool has_rdpid(void)
{
#ifdef __x86_64__
	return CPU_FEATURE_PRESENT(RDPID);
#else
	return false;
#endif
}

int stubs_add(struct stubs *stubs, struct window **window, int fd,
	      const struct stub_process *process, uint8_t private_page[STUB_PAGE])
{
	struct private_page page = { .is_ready = true,
				     .pid = process->pid,
				     .own_pid = process->own_pid,
				     .counts_children = stubs->follows,
				     .has_rdfsbase = (getauxval(AT_HWCAP2) & HAS_FSGSBASE) != 0,
				     .has_rdpid = has_rdpid(),
				     .clock_gettime = process->clock_gettime };
	struct window_memory *memory;

	if (stubs->robust_count >= WINDOWS_MAX)
		return -ENOSPC;
	if (syscall(SYS_set_robust_list, &stubs->robust_list, sizeof stubs->robust_list) ||
	    !(memory = map_window(stubs, fd)))
		return -errno;
	fill_in(stubs, memory);
	*window = xcalloc(1, sizeof **window);
	**window = (struct window){ .memory = memory, .pid = process->pid };
	arc4random_buf(&(*window)->salt, sizeof(*window)->salt);
	enlist(stubs, *window);
	memset(private_page, 0, STUB_PAGE);
	memcpy(private_page, &page, sizeof page);
	return 0;
}

void stubs_start(struct stubs *stubs)
{
	struct robust_list *head = &stubs->robust_list.list;

	pthread_mutex_lock(&stubs->lock);
	for (struct robust_list *entry = head->next; entry != head; entry = entry->next)
		follow_start(stubs, memory_of(entry));
	pthread_mutex_unlock(&stubs->lock);
}

static uint8_t section_kind_of(const struct plan_header *plan)
{
	if (plan->features & FEATURE_IS_CONTEXT)
		return plan->role == ROLE_START ? SECTION_OUTER : 0;
	if ((plan->features & FEATURE_IS_PART) || plan->role > ROLE_END)
		return 0;
	return plan->role == ROLE_END ? SECTION_END : SECTION_OWN;
}

static void prepare_for(struct stubs *stubs, struct window_memory *memory,
			const struct plan_header *plan)
{
	__atomic_fetch_or(&stubs->section_kinds[plan->schema], section_kind_of(plan),
			  __ATOMIC_RELEASE);
	if (plan->flags & PLAN_IS_BARE)
		__atomic_store_n(&stubs->bare_sizes[plan->schema], BARE_HIT_SIZE(plan->step_count),
				 __ATOMIC_RELEASE);
	if (plan_needs_permits(plan))
		memory->needs_permits = true;
	for (const struct step *step = steps_of(plan); step < steps_of(plan) + plan->step_count;
	     step++) {
		if (step->op == OP_PID || step->op == OP_TID)
			memory->needs_ids = true;
		if (step->op == OP_GUESS && step->guess >= stubs->guess_count)
			__atomic_store_n(&stubs->guess_count, step->guess + 1, __ATOMIC_RELEASE);
	}
}

static uint64_t page_range(uint64_t start, uint64_t end)
{
	return start / STUB_PAGE << RANGE_SIZE_BITS |
	       MIN((end - start) / STUB_PAGE, (1ULL << RANGE_SIZE_BITS) - 1);
}

static bool continues(const struct mapping *first, const struct mapping *second)
{
	return first->end == second->start && first->inode == second->inode &&
	       first->device == second->device && !first->is_shared && !second->is_shared;
}

// A file's .bss is the anonymous mapping after its data.
static struct known_file file_around(const struct maps *maps, const struct mapping *code)
{
	const struct mapping *first = code, *last = code, *items = maps->mappings.items;
	const struct mapping *end = items + maps->mappings.count;
	struct known_file file;

	while (first > items && continues(first - 1, first) && !first[-1].is_writable)
		first--;
	while (last + 1 < end && continues(last, last + 1) && !last[1].is_writable)
		last++;
	file.read_only = page_range(first->start, last->end);
	while (last + 1 < end && continues(last, last + 1))
		last++;
	if (last + 1 < end && last->is_writable && last[1].start == last->end && !last[1].inode)
		last++;
	file.whole = page_range(first->start, last->end);
	return file;
}

static bool has_site(const struct window *window, const struct mapping *mapping)
{
	vec_each(address, &window->site_addresses)
		if (*address >= mapping->start && *address < mapping->end)
			return mapping->is_executable && !mapping->is_writable && mapping->inode;
	return false;
}

// All are found afresh, as a new file may be where an old one was. The stub does without those that
// it is not told of.
static void tell_files(struct window *window)
{
	struct known_file files[KNOWN_FILES] = { 0 };
	struct diag_message ignored;
	struct maps maps;
	size_t count = 0;

	if (!diag_captured(&ignored, maps_read(&maps, window->pid)))
		vec_each(mapping, &maps.mappings)
			if (count < KNOWN_FILES && has_site(window, mapping))
				files[count++] = file_around(&maps, mapping);
	maps_free(&maps);
	for (size_t i = 0; i < KNOWN_FILES; i++) {
		__atomic_store_n(&window->memory->files[i].whole, files[i].whole, __ATOMIC_RELEASE);
		__atomic_store_n(&window->memory->files[i].read_only, files[i].read_only,
				 __ATOMIC_RELEASE);
	}
}

void stubs_sync(struct stubs *stubs, struct window *window, uint32_t first_step,
		uint32_t step_count, uint64_t site_address, const struct call_set *allowed)
{
	const struct control *from = stubs->uprobes->control;
	struct control *to = &window->memory->run_control;
	const struct step *steps = from->steps + first_step;
	bool is_known = false;

	for (const struct plan_header *plan = (const void *)steps;
	     (const struct step *)plan < steps + step_count; plan = plan_after(plan))
		if (!stubs_site_obstacle(stubs, (const struct step *)plan, true) &&
		    !stubs_call_obstacle(stubs, (const struct step *)plan, allowed))
			prepare_for(stubs, window->memory, plan);
	memcpy(to->constants, from->constants, stubs->plan->constants.size);
	memcpy(to->guess_types, from->guess_types, stubs->guess_count);
	memcpy(to->steps + first_step, steps, step_count * sizeof *steps);
	vec_each(address, &window->site_addresses)
		is_known |= *address == site_address;
	if (!is_known)
		vec_push(&window->site_addresses, site_address);
	tell_files(window);
}

void stubs_withdraw(struct window *window)
{
	struct window_memory *memory = window->memory;
	uint64_t deadline = clock_now_ns() + WITHDRAWAL_PATIENCE_NS;

	__atomic_store_n(&memory->is_withdrawn, true, __ATOMIC_SEQ_CST);
	for (uint32_t i = 0; i <= LOAD(memory->last_slot) && i < SLOTS_MAX; i++)
		while (LOAD(memory->slots[i].scratch.is_busy) && clock_now_ns() < deadline)
			usleep(1);
}

void stubs_remove(struct stubs *stubs, struct window *window)
{
	strike_off(stubs, window->memory);
	__atomic_store_n(&window->is_removed, true, __ATOMIC_RELEASE);
}

void window_give_up(struct window *window)
{
	if (!window->is_damaged)
		diag_note("pid %d has overwritten the memory that it shares with usdtprobe, so its "
			  "further hits are lost; trace it without --in-process",
			  window->pid);
	window->is_damaged = true;
}

void window_find_slots(const struct stubs *stubs, struct window *window)
{
	uint32_t last = LOAD(window->memory->last_slot);

	while (window->slots.count <= MIN(last, stubs->sizing.settings.scratch_count - 1)) {
		uint32_t chunk = stubs->layout.first_own_chunk + window->slots.count;

		vec_push(&window->slots, (struct slot_reader){ .position = chunk * CHUNK_SIZE });
	}
}

void window_free(struct stubs *stubs, struct window *window)
{
	struct window_memory *memory = window->memory;
	bool is_busy = false;

	__atomic_store_n(&memory->run_control.is_stopped, true, __ATOMIC_SEQ_CST);
	window_find_slots(stubs, window);
	for (size_t i = 0; i < window->slots.count; i++) {
		is_busy |= LOAD(memory->slots[i].scratch.is_busy) != 0;
		free(window->slots.items[i].thread);
		free(window->slots.items[i].handed_rows[0]);
		free(window->slots.items[i].handed_rows[1]);
	}
	// The process keeps the mapping, but gets the memory back. The first page says why it is
	// empty.
	memory->run_tag = 0;
	if (!is_busy)
		madvise((char *)memory + STUB_PAGE, stubs->window_size - STUB_PAGE, MADV_REMOVE);
	strike_off(stubs, memory);
	unmap_window(stubs, memory);
	vec_free(&window->site_addresses);
	vec_free(&window->slots);
	free(window->handed_rows[0]);
	free(window->handed_rows[1]);
	free(window->final_totals);
	free(window->stems);
	free(window);
}

bool stub_window_is_idle(int memory_fd, uint64_t window_address)
{
	uint32_t owner, last_slot;
	uint64_t is_busy = false;

#define READ(member, into)                       \
	(pread(memory_fd, &(into), sizeof(into), \
	       (off_t)(window_address + offsetof(struct window_memory, member))) == sizeof(into))
	if (!READ(owner, owner) || (owner & FUTEX_TID_MASK) || !READ(last_slot, last_slot) ||
	    last_slot >= SLOTS_MAX)
		return false;
	for (uint32_t i = 0; i <= last_slot && !is_busy; i++)
		if (!READ(slots[i].scratch.is_busy, is_busy))
			return false;
	return !is_busy;
}
