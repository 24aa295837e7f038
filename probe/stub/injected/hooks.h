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

// The row that has the key, or else a free one for it, among those of the slot; or NULL.
static struct front_row *place_for_row(__u32 table, const struct row_key *key)
{
	enum { TRIES = 16 };
	struct row_range range = rows_of_slot(&settings, slot->scratch.index, table);
	struct front_row wanted = { .key = *key };
	__u32 start = (key->hash + key->bucket) * settings.seeds[0] >> 40;

	for (__u32 i = 0; i < TRIES && key->hash; i++) {
		struct front_row *front =
			front_row_at(range.first + ((start + i) & (range.count - 1)));

		if (!front->words[0] ||
		    (front->words[0] == wanted.words[0] && front->words[1] == wanted.words[1]))
			return front;
	}
	return NULL;
}

static __always_inline struct row *table_find(__u32 table, const struct row_key *key)
{
	struct front_row *front = place_for_row(table, key);

	return front && front->words[0] ? &front->row : NULL;
}

static __always_inline bool table_add(__u32 table, const struct row_key *key, const struct row *row)
{
	struct front_row *front = place_for_row(table, key);

	if (!front || front->words[0])
		return false;
	*front = (struct front_row){ .key = *key, .row = *row };
	return true;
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
	if (!append_to_ring(record, size))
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
		slot->reserved->is_discarded = true;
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
