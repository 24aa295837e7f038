// What the step machine needs from the place where it runs. bpf/handler defines these hooks for the
// kernel, and probe/backend/native_hooks.c for a process.
//
// The file that includes the machine must have defined these already:
//
//   settings, control   the run's struct settings and struct control
//   POSSIBLE_FEATURES   the enum features to compile in
//   ASSUMED_FEATURES    those of them that the run is taken to need, without a test
//   IS_SHARED           whether the run may have several questions
//   SUBPROGRAM          starts a function that is not inlined. BPF verifies such a function once,
//                       by itself, so it must check its pointers for NULL.
//   loop(n, f, context) calls f(round, context) up to n times, until it returns LOOP_DONE
//   at_most(a, b)       the smaller of the two, in a way that the verifier can follow
//   barrier_var(v)      hides what the compiler knows of a variable
//   loose_u32, _u64     integers that may be unaligned, and may alias anything
//   UNROLL, NO_UNROLL   say how to compile the `for` that follows
//   begin_turn()        starts the body of a `for` that is not unrolled
//   CAN_FAULT           whether read_with_care can ever succeed
//   CAN_DEFER           whether tail calls can be followed to their return sites; false if left out
//   KEEPS_CONSTANTS     whether it defines read_string_or_constant itself; false if left out
#pragma once

#include "bpf/scratch.h"

#ifndef CAN_DEFER
#define CAN_DEFER false
#endif
#ifndef KEEPS_CONSTANTS
#define KEEPS_CONSTANTS false
#endif

// The run's memory. Each may return NULL for an index that is out of range.

static __always_inline struct counters *counters_at(__u32 index);
static __always_inline struct front_row *front_row_at(__u32 index);
// Holds the record of each scratch, one after the other.
static __always_inline void *record_buffer(void);
static __always_inline void copy_bytes(void *to, __u64 size, const void *from);
// Like strnlen. It may overwrite text[most].
static __always_inline __u64 length_before_nul(char *text, __u64 most);

// The traced process's memory.

// Fails if any of the bytes is not in memory now.
static __always_inline bool read_if_present(void *to, __u64 size, __u64 address);
// The same for a string, of which it copies up to size - 1 bytes and then adds a NUL. Returns how
// many bytes it has written, or 0 or less if it fails.
static __always_inline long read_string_if_present(char *to, __u64 size, __u64 address);
// The same, but it may use a copy that an earlier hit has made.
static __always_inline long read_string_or_constant(struct scratch *scratch, char *to, __u64 size,
						    __u64 address);
#if !KEEPS_CONSTANTS
static __always_inline long read_string_or_constant(struct scratch *scratch, char *to, __u64 size,
						    __u64 address)
{
	(void)scratch;
	return read_string_if_present(to, size, address);
}
#endif

enum fetch_result { FETCH_DONE, FETCH_FAILED, FETCH_AGAIN };

// Puts up to TEXT_PIECE bytes from within one page at `offset` in the record. It brings the page in
// if that can do no harm. Returns an enum fetch_result.
SUBPROGRAM int read_with_care(struct scratch *scratch, __u32 offset, __u32 size, __u64 address);

// The thread that has hit the probe.

static __always_inline __u64 clock_ns(void);
static __always_inline __u32 current_uid(void);
static __always_inline __u32 current_cpu(void);
static __always_inline __u64 thread_base(bool is_i386);
// Its totals since the first call for this thread. Fails if there is no room to keep them.
static __always_inline bool read_off_cpu(struct off_cpu *totals);
// Adds to the number of stems of which it has an open span. Its sleeps are sent while it has any.
static __always_inline void count_open_stems(const struct scratch *scratch, int change,
					     bool is_start);
static __always_inline void copy_comm(loose_u64 *to);
static __always_inline void copy_user_registers(const struct scratch *scratch,
						__u64 to[MACHINE_REGISTERS]);
// Where the record's stack cannot be sent with every hit, this mixes it into scratch->hash and
// returns true.
SUBPROGRAM int mix_stack_if_behind(struct scratch *scratch);

#if CAN_DEFER
// Returns whether a return to the address will be seen. It may wait for that.
SUBPROGRAM int await_return_site(struct scratch *scratch, __u64 address);
#endif

// The two tables of rows.

static __always_inline struct row *table_find(__u32 table, const struct row_key *key);
// Fails if the key is there already.
static __always_inline bool table_add(__u32 table, const struct row_key *key,
				      const struct row *row);

// The open spans of the running plan's question, in pieces of settings.span_piece_size bytes. When
// there is no room, the piece that was used longest ago makes way.

static __always_inline void *span_find(const struct scratch *scratch, const struct span_key *key);
static __always_inline void span_store(const struct scratch *scratch, const struct span_key *key,
				       const void *piece);
// Stores the first piece of scratch->span. Fails if the key is there already.
static __always_inline bool span_add(const struct scratch *scratch, const struct span_key *key);
static __always_inline bool span_delete(const struct scratch *scratch, const struct span_key *key);

// The ring, which takes records to the reader.

static __always_inline bool ring_emit(const void *record, __u64 size);
// Keeps a place ahead of the records that are emitted before it is submitted or discarded.
static __always_inline struct dispute *ring_reserve_dispute(void);
static __always_inline void ring_submit_dispute(struct dispute *dispute);
static __always_inline void ring_discard_dispute(struct dispute *dispute);
// How many bytes wait to be read, and how many have been read since the start.
static __always_inline __u64 ring_backlog(void);
static __always_inline __u64 ring_consumed(void);
static __always_inline void ring_wake_for_stop(void);
