// glibc, built with --enable-systemtap. Its thread probes are in libpthread.d.

enum mallopt_parameter {
	M_MXFAST = 1, M_TRIM_THRESHOLD = -1, M_TOP_PAD = -2, M_MMAP_THRESHOLD = -3, M_MMAP_MAX = -4,
	M_CHECK_ACTION = -5, M_PERTURB = -6, M_ARENA_TEST = -7, M_ARENA_MAX = -8
};

provider libc {
	probe setjmp(void *env, int save_mask, void *address);
	probe longjmp(void *env, int value, void *address);
	probe longjmp_target(void *env, int value, void *address);

	probe memory_sbrk_more(void *address, size_t size);
	probe memory_sbrk_less(void *address, size_t size);
	probe memory_heap_new(void *heap, size_t size);
	probe memory_heap_free(void *heap, size_t size);
	probe memory_heap_more(void *heap, size_t size);
	probe memory_heap_less(void *heap, size_t size);
	probe memory_malloc_retry(size_t size);
	probe memory_calloc_retry(size_t size);
	probe memory_realloc_retry(size_t size, void *old);
	probe memory_memalign_retry(size_t size, size_t alignment);
	probe memory_arena_new(void *arena, size_t size);
	probe memory_arena_retry(size_t size, void *arena);
	probe memory_arena_reuse(void *arena, void *avoided);
	probe memory_arena_reuse_wait(void *mutex, void *arena, void *avoided);
	probe memory_arena_reuse_free_list(void *arena);
	probe memory_tcache_double_free(void *entry, size_t bin);

	probe memory_mallopt(enum mallopt_parameter parameter, int value);
	probe memory_mallopt_mxfast(long value, long previous);
	probe memory_mallopt_perturb(long value, long previous);
	probe memory_mallopt_arena_test(long value, long previous);
	probe memory_mallopt_arena_max(long value, long previous);
	probe memory_mallopt_trim_threshold(long value, long previous, int fixed_threshold);
	probe memory_mallopt_top_pad(long value, long previous, int fixed_threshold);
	probe memory_mallopt_mmap_threshold(long value, long previous, int fixed_threshold);
	probe memory_mallopt_mmap_max(long value, long previous, int fixed_threshold);
	probe memory_mallopt_free_dyn_thresholds(size_t mmap_threshold, size_t trim_threshold);
	probe memory_tunable_tcache_max_bytes(size_t value, size_t previous);
	probe memory_tunable_tcache_count(size_t value, size_t previous);
	probe memory_tunable_tcache_unsorted_limit(size_t value, size_t previous);
};
