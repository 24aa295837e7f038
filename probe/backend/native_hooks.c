// The step machine, compiled for this process, and its hooks.
#include "backend/native_state.h"
#include "backend/recorded_memory.h"
#include "record/sleep_log.h"

#include <string.h>

static __thread struct native *running;

#define settings (running->sizing.settings)
#define control (running->shared)
#define POSSIBLE_FEATURES UINT32_MAX
#define ASSUMED_FEATURES 0
#define IS_SHARED true

static __u64 at_most(__u64 value, __u64 most)
{
	return MIN(value, most);
}

#include "bpf/machine/native.h"

_Static_assert(sizeof(struct row_key) == sizeof(struct store_key), "a row's key fits a store");
_Static_assert(sizeof(struct queued_record) == RING_HEADER_SIZE, "the queue fills as a ring does");

static struct counters *counters_at(__u32 index)
{
	return index < settings.question_count ? &running->counters[index] : NULL;
}

static struct front_row *front_row_at(__u32 index)
{
	return &running->backend.front_rows[index];
}

static void *record_buffer(void)
{
	return running->record;
}

static void copy_bytes(void *to, __u64 size, const void *from)
{
	memmove(to, from, size);
}

static __u64 length_before_nul(char *text, __u64 most)
{
	return strnlen(text, most);
}

static size_t size_in_page(__u64 address, __u64 size)
{
	return MIN(size, TEXT_PAGE - address % TEXT_PAGE);
}

static bool read_if_present(void *to, __u64 size, __u64 address)
{
	if (running->hit->recorded)
		return recorded_memory_load(running->hit->recorded, &running->scratch.reader, to,
					    size, address);
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = size_in_page(address + done, size - done);
		if (!running->hit->read(running->hit->context, to + done, piece, address + done,
					false))
			return false;
	}
	return true;
}

static long read_string_if_present(char *to, __u64 size, __u64 address)
{
	enum { PIECE_MAX = 64 }; // most strings are short

	if (running->hit->recorded)
		return recorded_memory_string(running->hit->recorded, to, size, address);
	for (size_t done = 0, piece; done < size; done += piece) {
		const char *nul;

		piece = size_in_page(address + done, MIN(size - done, PIECE_MAX));
		if (!read_if_present(to + done, piece, address + done))
			return -1;
		if ((nul = memchr(to + done, 0, piece)))
			return nul + 1 - to;
	}
	to[size - 1] = 0;
	return (long)size;
}

// A guess may be no pointer at all, so it brings in no page.
static int read_with_care(struct scratch *scratch, __u32 offset, __u32 size, __u64 address)
{
	if (running->hit->recorded)
		return recorded_memory_piece(running->hit->recorded, &scratch->reader,
					     running->record + offset, size)
			       ? FETCH_DONE
			       : FETCH_FAILED;
	return could_be_readable(address) && size_in_page(address, size) == size &&
			       running->hit->read(running->hit->context, running->record + offset,
						  size, address, !scratch->reader.source.is_guess)
		       ? FETCH_DONE
		       : FETCH_FAILED;
}

static __u64 clock_ns(void)
{
	return running->hit->time_ns;
}

static __u32 current_uid(void)
{
	return running->hit->uid;
}

static __u32 current_cpu(void)
{
	return running->hit->cpu;
}

static bool read_off_cpu(struct off_cpu *totals)
{
	*totals = running->hit->off_cpu;
	return true;
}

static struct store_key key_of_thread(const struct native_hit *hit)
{
	return (struct store_key){ { hit->tid, hit->thread_start ^ hit->span_salt } };
}

static void count_open_stems(const struct scratch *scratch, int change, bool is_start)
{
	struct store_key key = key_of_thread(running->hit);
	const struct inside_thread *known = store_find(&running->inside_threads, key);
	struct inside_thread thread =
		known ? *known : (struct inside_thread){ .inside_since_ns = scratch->time_ns };

	if (is_start)
		thread.last_start_ns = scratch->time_ns;
	if ((thread.open_stems += change) > 0)
		store_put(&running->inside_threads, key, &thread);
	else
		store_delete(&running->inside_threads, key);
}

static __u64 thread_base(bool is_i386)
{
	(void)is_i386;
	return running->hit->thread_base;
}

static void copy_comm(loose_u64 *to)
{
	memcpy(to, running->hit->comm, COMM_SIZE);
}

static void copy_user_registers(const struct scratch *scratch, __u64 to[MACHINE_REGISTERS])
{
	memcpy(to, scratch->registers, MACHINE_REGISTERS * sizeof *to);
}

// The thread that makes the hits also reads them, so it can always keep up.
static int mix_stack_if_behind(struct scratch *scratch)
{
	(void)scratch;
	return false;
}

static struct store_key key_of_row(const struct row_key *key)
{
	struct store_key words;

	memcpy(&words, key, sizeof words);
	return words;
}

static struct row *table_find(__u32 table, const struct row_key *key)
{
	return store_find(&running->tables[table], key_of_row(key));
}

static bool add_if_new(struct store *store, struct store_key key, const void *value)
{
	if (store_find(store, key))
		return false;
	store_put(store, key, value);
	return true;
}

static bool table_add(__u32 table, const struct row_key *key, const struct row *row)
{
	return add_if_new(&running->tables[table], key_of_row(key), row);
}

static struct store_key salted(const struct span_key *key)
{
	return (struct store_key){ { key->id, key->piece ^ running->hit->span_salt } };
}

static void *span_find(const struct scratch *scratch, const struct span_key *key)
{
	return store_find(&running->spans[scratch->question], salted(key));
}

static void span_store(const struct scratch *scratch, const struct span_key *key, const void *piece)
{
	store_put(&running->spans[scratch->question], salted(key), piece);
}

static bool span_add(const struct scratch *scratch, const struct span_key *key)
{
	return add_if_new(&running->spans[scratch->question], salted(key), &scratch->pairing.span);
}

static bool span_delete(const struct scratch *scratch, const struct span_key *key)
{
	return store_delete(&running->spans[scratch->question], salted(key));
}

static void *reserve(__u64 size)
{
	struct queued_record *header = (void *)(running->queue.bytes + running->queue.size);
	__u64 room = sizeof *header + RECORD_ALIGN(size);

	if (room > settings.ring_size - running->queue.size)
		return NULL;
	running->queue.size += room;
	*header = (struct queued_record){ .size = size };
	return header + 1;
}

static bool ring_emit(const void *record, __u64 size)
{
	void *place = reserve(size);

	if (place)
		memcpy(place, record, size);
	return place;
}

static struct dispute *ring_reserve_dispute(void)
{
	return reserve(sizeof(struct dispute));
}

static void ring_submit_dispute(struct dispute *dispute)
{
	(void)dispute;
}

static void ring_discard_dispute(struct dispute *dispute)
{
	((struct queued_record *)dispute - 1)->is_discarded = true;
}

static __u64 ring_backlog(void)
{
	return running->queue.size;
}

static __u64 ring_consumed(void)
{
	return running->queue.consumed;
}

// The reader is the caller, and so is awake.
static void ring_wake_for_stop(void)
{
}

// Copies what `from` has gained since the last call.
static void copy_new_bytes(void *to, size_t *copied, const void *from, size_t size)
{
	if (size > *copied)
		memcpy(to + *copied, from + *copied, size - *copied);
	*copied = size;
}

void native_take_plan(struct native *native)
{
	const struct plan *plan = native->plan;

	copy_new_bytes(native->shared.constants, &native->constants_size, plan->constants.bytes,
		       plan->constants.size);
	copy_new_bytes(native->shared.steps, &native->steps_size, plan->steps.items,
		       MIN(plan->steps.count, STEPS_MAX) * sizeof(struct step));
}

void native_run_recorded(struct native *native, uint32_t first_plan, const struct native_hit *hit)
{
	native->hit = hit;
	native->scratch.pid = hit->pid;
	native->scratch.tid = hit->tid;
	native->scratch.thread_start = hit->thread_start;
	running = native;
	run_plans(&native->scratch, first_plan);
}

void native_run_sleep(struct native *native, const struct native_hit *hit, uint32_t thread,
		      const struct sleep *sleep)
{
	struct store_key key = key_of_thread(hit);
	const struct inside_thread *inside = store_find(&native->inside_threads, key);
	struct replayed_sleep record = { .sleeper = { SCHEMA_REPLAYED_SLEEP, .tid = thread },
					 .sleep = *sleep };

	if (!inside)
		return;
	record.inside_since_ns = inside->inside_since_ns;
	record.sleep.last_start_ns = inside->last_start_ns;
	running = native;
	ring_emit(&record, sizeof record);
}

void native_run(struct native *native, uint32_t first_plan, const struct native_hit *hit)
{
	if (native->shared.is_stopped)
		return;
	native_take_plan(native);
	memcpy(native->scratch.registers, hit->registers, sizeof hit->registers);
	native_run_recorded(native, first_plan, hit);
}
