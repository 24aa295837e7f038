// The step machine, compiled for the stub, and its hooks. The including file chooses the features;
// see bpf/machine/hooks.h.
#pragma once

#include "stub/injected/memory.h"
#include "stub/injected/ring.h"
#include "stub/injected/spans.h"
#include "stub/injected/thread.h"

#include <asm/prctl.h>

#include "bpf/machine/native.h"

static __always_inline struct counters *counters_at(__u32 index)
{
	return (struct counters *)in_window(window.layout.counters) + index;
}

static __always_inline struct front_row *front_row_at(__u32 index)
{
	__u8 *is_touched = in_window(window.layout.touched_groups + index / GROUP_ROWS);

	if (unlikely(!*is_touched))
		*is_touched = true;
	return (struct front_row *)in_window(window.layout.rows) + index;
}

static __always_inline void *record_buffer(void)
{
	return in_window(window.layout.records);
}

static __always_inline void copy_bytes(void *to, __u64 size, const void *from)
{
	copy_memory(to, size, from);
}

static __always_inline __u64 length_before_nul(char *text, __u64 most)
{
	__u64 length = 0;

	while (length < most && text[length])
		length++;
	return length;
}

static __always_inline bool read_if_present(void *to, __u64 size, __u64 address)
{
	for (__u64 done = 0, piece; done < size; done += piece) {
		struct bytes bytes = bytes_at(address + done);

		if (!(piece = at_most(bytes.size, size - done)))
			return false;
		copy_bytes(to + done, piece, bytes.start);
	}
	return true;
}

static __always_inline long read_string_if_present(char *to, __u64 size, __u64 address)
{
	for (__u64 done = 0; done < size;) {
		struct bytes bytes = bytes_at(address + done);
		const char *from = bytes.start, *end = from + at_most(bytes.size, size - done);

		if (!bytes.size)
			return -1;
		for (; from + 8 <= end; from += 8, done += 8) {
			__u64 word = *(const loose_u64 *)from, length = length_in_word(word);

			*(loose_u64 *)(to + done) = word;
			if (length < 8)
				return (long)(done + length + 1);
		}
		for (; from < end; from++)
			if (!(to[done++] = *from))
				return (long)done;
	}
	to[size - 1] = 0;
	return (long)size;
}

// Every read is made with care here.
SUBPROGRAM int read_with_care(struct scratch *scratch, __u32 offset, __u32 size, __u64 address)
{
	struct work work;

	return work_in(&work, scratch) && copy_if_present(record_at(&work, offset), size, address)
		       ? FETCH_DONE
		       : FETCH_FAILED;
}

// A run that wants this clock is timed.
static __always_inline __u64 clock_ns(void)
{
	return slot->now;
}

static __always_inline __u32 current_uid(void)
{
	if (unlikely(!slot->thread.has_uid))
		ask_for_uid();
	return slot->thread.uid;
}

static __always_inline __u32 current_cpu(void)
{
	enum { CPUS_MAX = 1 << 12 }; // the node is in the bits above
	__u64 cpu = 0;

	if (likely(private_page.has_rdpid))
		__asm__ volatile("rdpid %0" : "=r"(cpu));
	else
		system_call(__NR_getcpu, (long)&cpu, 0, 0, 0, 0);
	return cpu % CPUS_MAX;
}

static __always_inline __u64 thread_base(bool is_i386)
{
	__u64 base = quick_fs_base();

	if (!base && !is_i386)
		system_call(__NR_arch_prctl, ARCH_GET_FS, (long)&base, 0, 0, 0);
	return base;
}

static __always_inline void copy_comm(loose_u64 *to)
{
	if (unlikely(!slot->thread.has_name))
		ask_for_name();
	to[0] = slot->thread.name[0];
	to[1] = slot->thread.name[1];
}

enum { ROW_TRIES = 32 };

static __always_inline struct front_row *shared_row_for(__u32 table, const struct row_key *key,
							__u32 try)
{
	// The buckets of a key lie close together, and so touch few pages.
	__u32 place = (key->hash >> 16) + key->bucket + try * (try + 1) / 2 * GROUP_ROWS + try;

	return front_row_at(first_shared_row(&settings, &window.layout, table) +
			    (place & (window.layout.shared_rows - 1)));
}

static __attribute__((noinline)) struct row *find_shared_row(__u32 table, const struct row_key *key)
{
	struct front_row wanted = { .key = *key };

	for (__u32 try = 0; try < ROW_TRIES; try++) {
		struct front_row *front = shared_row_for(table, key, try);
		__u64 first = READ_ONCE(front->words[0]);

		if (!first)
			break;
		if (first == wanted.words[0] &&
		    __atomic_load_n(&front->words[1], __ATOMIC_ACQUIRE) == wanted.words[1])
			return &front->row;
	}
	return NULL;
}

// Two threads may each add a row for one key. The reader adds those up.
static __attribute__((noinline)) bool add_shared_row(__u32 table, const struct row_key *key,
						     const struct row *row)
{
	struct front_row wanted = { .key = *key };

	for (__u32 try = 0; try < ROW_TRIES && key->hash; try++) {
		struct front_row *front = shared_row_for(table, key, try);

		if (READ_ONCE(front->words[0]) ||
		    !__sync_bool_compare_and_swap(&front->words[0], 0, wanted.words[0]))
			continue;
		front->row = *row;
		__atomic_store_n(&front->words[1], wanted.words[1], __ATOMIC_RELEASE);
		return true;
	}
	return false;
}

static __always_inline struct row *table_find(__u32 table, const struct row_key *key)
{
	return find_shared_row(table, key);
}

static __always_inline bool table_add(__u32 table, const struct row_key *key, const struct row *row)
{
	return add_shared_row(table, key, row);
}

static __always_inline void *span_find(const struct scratch *scratch, const struct span_key *key)
{
	return find_piece(scratch->question, key);
}

static __always_inline void span_store(const struct scratch *scratch, const struct span_key *key,
				       const void *piece)
{
	store_span_piece(scratch->question, key, piece);
}

static __always_inline bool span_add(const struct scratch *scratch, const struct span_key *key)
{
	return add_piece(scratch->question, key, &scratch->pairing.span);
}

static __always_inline bool span_delete(const struct scratch *scratch, const struct span_key *key)
{
	return delete_span_piece(scratch->question, key);
}

static __always_inline bool ring_emit(const void *record, __u64 size)
{
	if (unlikely(slot->has_missed_call) || !append_to_ring(record, size))
		return false;
	if (!any_question_needs(FEATURE_PAIR_IN_THREAD) || !slot->reserved)
		publish_ring();
	return true;
}

static __always_inline struct dispute *ring_reserve_dispute(void)
{
	return reserve_dispute();
}

// Each process rules out ways of pairing by itself, but the reader picks one for all. If that is
// one which this process no longer follows, the span is reported as lost.
static __always_inline void ring_submit_dispute(struct dispute *dispute)
{
	dispute->doubtful |= BY_ANY & ~slot->scratch.pairing.search.rules;
	slot->reserved = NULL;
	publish_ring();
}

static __always_inline void ring_discard_dispute(struct dispute *dispute)
{
	if (slot->reserved)
		slot->reserved->kind = ENTRY_DISCARDED;
	ring_submit_dispute(dispute);
}

static __always_inline __u64 ring_backlog(void)
{
	return chunk_backlog();
}

static __always_inline __u64 ring_consumed(void)
{
	return READ_ONCE(window.pool.freed_count) * CHUNK_SIZE;
}

// The reader comes back by the clock.
static __always_inline void ring_wake_for_stop(void)
{
}

// Questions about stacks or the scheduler use uprobes, so these are never reached.

static __always_inline bool read_off_cpu(struct off_cpu *totals)
{
	(void)totals;
	return false;
}

static __always_inline void count_open_stems(const struct scratch *scratch, int change,
					     bool is_start)
{
	(void)scratch, (void)change, (void)is_start;
}

static __always_inline void copy_user_registers(const struct scratch *scratch,
						__u64 to[MACHINE_REGISTERS])
{
	copy_bytes(to, MACHINE_REGISTERS * sizeof *to, scratch->registers);
}

SUBPROGRAM int mix_stack_if_behind(struct scratch *scratch)
{
	(void)scratch;
	return false;
}
