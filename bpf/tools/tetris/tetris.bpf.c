// Tetris in the kernel: a clock and a USDT marker come in, and frames go out.
#include "bpf/kernel_stack.h"
#include "bpf/ring.h"
#include "bpf/tools/tetris/rules.h"

enum { WAITING_KEYS_MAX = 4096, KEYS_AT_ONCE = 32, NS_PER_MS = 1000000 };

char LICENSE[] SEC("license") = "GPL";
const volatile struct tetris_settings settings SEC(".rodata.settings");

struct guarded_game {
	__u64 is_taken;
	struct game game;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct guarded_game);
} board SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, WAITING_KEYS_MAX);
	__type(value, __u32);
} keys SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TETRIS_RING_SIZE);
} frames SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} reader_asleep SEC(".maps");

static __always_inline void *only_value(void *map)
{
	return bpf_map_lookup_elem(map, &(__u32){ 0 });
}

// The verifier checks a global function once, and not again for each path that leads to it.
__noinline int press_waiting_key(void)
{
	struct guarded_game *guarded = only_value(&board);
	__u32 key = 0;

	if (!guarded || !game_takes_keys(&guarded->game) || bpf_map_pop_elem(&keys, &key) != 0)
		return false;
	game_press(&guarded->game, key);
	return true;
}

// If the ring is full the game stays changed, and the next tick tries again.
__noinline int send_frame(void)
{
	struct guarded_game *guarded = only_value(&board);
	__u32 *asleep = only_value(&reader_asleep);
	struct tetris_frame *frame;

	if (!guarded || !asleep || !guarded->game.has_changed)
		return false;
	frame = bpf_ringbuf_reserve(&frames, sizeof *frame, 0);
	if (!frame)
		return false;
	game_describe(&guarded->game, frame);
	guarded->game.has_changed = false;
	bpf_ringbuf_submit(frame, BPF_RB_NO_WAKEUP);
	ring_wake_reader(&frames, asleep);
	return true;
}

// A tick can interrupt a key on its own CPU, so neither may wait for the other. A program that
// finds the board taken returns at once. Nothing is lost, as the next call handles the queued keys
// and the overdue move.
static __always_inline void play(bool is_tick)
{
	struct guarded_game *guarded = only_value(&board);

	if (!guarded || __sync_lock_test_and_set(&guarded->is_taken, true))
		return;
	guarded->game.now_ms = bpf_ktime_get_ns() / NS_PER_MS;
	for (int i = 0; i < KEYS_AT_ONCE && press_waiting_key(); i++)
		continue;
	if (is_tick)
		game_advance(&guarded->game, settings.seed, settings.first_level);
	send_frame();
	// An exchange orders the writes before it, where a plain store would not.
	(void)__sync_lock_test_and_set(&guarded->is_taken, false);
}

SEC("perf_event")
int tetris_tick(void *context)
{
	(void)context;
	play(true);
	return 0;
}

// The cookie is the register in which this site of the marker has its argument.
SEC("uprobe")
int tetris_key(void *registers)
{
	__u64 address = (__u64)registers + sizeof(__u64) * (__u8)bpf_get_attach_cookie(registers);
	__u32 key = 0;

	KEEP_KERNEL_STACK();
	if (bpf_probe_read_kernel(&key, sizeof key, (void *)address) == 0)
		bpf_map_push_elem(&keys, &key, 0);
	play(false);
	return 0;
}
