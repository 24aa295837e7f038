#include "stub/injected/permits.h"

#include <linux/rseq.h>

// A refusal takes as long as a permit lasts, so hundreds of reads go to the kernel for each. A few
// may come together, as they need not be about the page that is read next.
enum { READS_FOR_REFUSAL = 256, READS_OWED_MAX = 3 * READS_FOR_REFUSAL, READS_FOR_PAGE = 64 };
enum { DOUBLINGS_MAX = 8, RSEQ_ALIGNMENT = 32 };

#define USER_SPACE_SIZE (1ULL << 47)

static __u32 count_read(struct backoff *backoff)
{
	return backoff->reads_owed -= backoff->reads_owed > 0;
}

static bool note_answer(struct backoff *backoff, bool is_yes, __u32 reads)
{
	if (!is_yes)
		backoff->reads_owed += reads << backoff->doublings;
	backoff->doublings = is_yes ? 0 : at_most(backoff->doublings + 1, DOUBLINGS_MAX);
	return is_yes;
}

// A call that no hook has seen returns at once too. But the hook outlasts the run.
static bool is_granted(enum permit_kind kind, __u64 page, __u64 rseq, __u64 rseq_range)
{
	__u64 start = read_ticks();

	return request_permit(kind, page, rseq, rseq_range) > 0 &&
	       read_ticks() - start < window.permit_ticks && is_run_alive();
}

bool permit_to_keep_copy(__u64 page)
{
	struct backoff *backoff = &slot->permits.constants;

	return window.permit_span && count_read(backoff) <= READS_OWED_MAX &&
	       note_answer(backoff, is_granted(PERMIT_CONSTANT, page, 0, 0), READS_FOR_REFUSAL);
}

// Only the kernel knows where the C library has registered the area, and it answers only yes or no.
// So the first permits each halve the range. A wrong no shows at the next, and the search starts
// again.
static bool narrow_rseq_range(struct slot_permits *permits, __u64 page, bool is_in_range)
{
	if (!is_in_range) {
		permits->rseq_start = 0;
		permits->rseq_range = USER_SPACE_SIZE;
	} else if (permits->rseq_range == RSEQ_ALIGNMENT) {
		permits->has_rseq = true;
	} else if (!is_granted(PERMIT_READ, page, permits->rseq_start, permits->rseq_range /= 2)) {
		permits->rseq_start += permits->rseq_range;
	}
	return permits->has_rseq;
}

// A slot that reads little is spared the search. Bad pointers must not use up the requests, so
// after a refusal only pages that are known to exist get one.
static bool is_worth_asking(struct slot_permits *permits, struct known_page *known)
{
	__u32 owed = count_read(&permits->reads);

	if (!permits->rseq_range) {
		permits->rseq_range = USER_SPACE_SIZE;
		owed = permits->reads.reads_owed = READS_OWED_MAX + READS_FOR_REFUSAL;
	}
	return !count_read(&known->backoff) && owed <= (known->in_memory_at ? READS_OWED_MAX : 0);
}

static __attribute__((noinline)) bool get_permit_to_read(struct known_page *known)
{
	struct slot_permits *permits = &slot->permits;
	bool is_yes;

	known->permitted_at = 0;
	if (!window.reads_directly || !is_worth_asking(permits, known))
		return false;
	known->permitted_ticks = read_ticks();
	is_yes = is_granted(PERMIT_READ, known->address, permits->rseq_start, permits->rseq_range);
	note_answer(&known->backoff, is_yes, READS_FOR_PAGE);
	note_answer(&permits->reads, is_yes, READS_FOR_REFUSAL);
	if (permits->has_rseq ? !is_yes : !narrow_rseq_range(permits, known->address, is_yes))
		return false;
	known->permitted_at = known->in_memory_at = slot->now;
	return true;
}

// The thread is alone, so only a signal handler could change the page between the check and the
// read. Both are in a restartable sequence, which the kernel ends before it runs a handler.
static __always_inline bool copy_in_time(__u64 since_ticks, void *to, __u64 size, __u64 from)
{
	struct rseq *area = (struct rseq *)slot->permits.rseq_start;
	char room[2 * sizeof(struct rseq_cs)];
	__u64 *sequence = (__u64 *)((__u64)(room + sizeof room / 2) & -sizeof(struct rseq_cs));

	__asm__ volatile("	movq $0, (%[sequence])\n" // version and flags
			 "	lea 1f(%%rip), %%rax\n"
			 "	mov %%rax, 8(%[sequence])\n"
			 "	movq $(3f - 1f), 16(%[sequence])\n"
			 "	lea 4f(%%rip), %%rax\n"
			 "	mov %%rax, 24(%[sequence])\n"
			 "	mov %[sequence], %[current]\n"
			 "1:	rdtsc\n"
			 "	shl $32, %%rdx\n"
			 "	or %%rdx, %%rax\n"
			 "	sub %[since], %%rax\n"
			 "	cmp %[ticks], %%rax\n"
			 "	jae 4f\n"
			 // This is is_run_alive.
			 "	cmpl $0, %[is_ready]\n"
			 "	je 4f\n"
			 "	testl %[tid_bits], %[owner]\n"
			 "	jz 4f\n"
			 "	cmpl $0, %[is_stopped]\n"
			 "	jne 4f\n"
			 "2:	mov -8(%[from], %[size]), %%rax\n"
			 "	mov %%rax, -8(%[to], %[size])\n"
			 "	sub $8, %[size]\n"
			 "	jnz 2b\n"
			 "3:	jmp 4f\n"
			 "	.byte 0x0f, 0xb9, 0x3d\n" // ud1, with the signature as its operand
			 "	.long %c[signature]\n"
			 "4:	movq $0, %[current]\n"
			 : [size] "+&r"(size), [current] "=m"(area->rseq_cs)
			 : [sequence] "r"(sequence), [since] "r"(since_ticks), [from] "r"(from),
			   [to] "r"(to), [ticks] "m"(window.permit_ticks),
			   [is_ready] "m"(private_page.is_ready), [owner] "m"(window.owner),
			   [is_stopped] "m"(control.is_stopped), [tid_bits] "i"(FUTEX_TID_BITS),
			   [signature] "i"(RSEQ_SIGNATURE)
			 : "rax", "rdx", "cc", "memory");
	return !size;
}

// A permit can run out in the midst of a hit.
bool copy_with_permit(struct known_page *known, void *to, __u64 size, __u64 from)
{
	if (is_recent(known->permitted_at) && copy_in_time(known->permitted_ticks, to, size, from))
		return true;
	return get_permit_to_read(known) && copy_in_time(known->permitted_ticks, to, size, from);
}
