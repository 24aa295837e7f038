// glibc's threads. Since 2.34 they are in libc, under either provider's name.

// A mutex can wait by no other clock.
enum clock { CLOCK_REALTIME, CLOCK_MONOTONIC };

#define THREAD_PROBES \
	probe pthread_create(void *thread, void *attributes, void *start, void *argument); \
	probe pthread_start(uintptr_t thread, void *start, void *argument); \
	probe pthread_join(uintptr_t thread); \
	probe pthread_join_ret(uintptr_t thread, int error, void *result); \
	probe mutex_init(void *mutex); \
	probe mutex_destroy(void *mutex); \
	probe mutex_entry(void *mutex); \
	probe mutex_acquired(void *mutex); \
	probe mutex_release(void *mutex); \
	probe mutex_timedlock_acquired(void *mutex); \
	probe mutex_timedlock_entry(void *mutex, void *deadline); \
	probe mutex_clocklock_entry(void *mutex, enum clock clock, void *deadline); \
	probe cond_init(void *cond, void *attributes); \
	probe cond_wait(void *cond, void *mutex); \
	probe cond_destroy(void *cond); \
	probe cond_signal(void *cond); \
	probe cond_broadcast(void *cond); \
	probe rdlock_entry(void *rwlock); \
	probe rdlock_acquire_read(void *rwlock); \
	probe wrlock_entry(void *rwlock); \
	probe wrlock_acquire_write(void *rwlock); \
	probe rwlock_unlock(void *rwlock); \
	probe rwlock_destroy(void *rwlock); \
	probe lll_lock_wait(void *futex); \
	probe lll_lock_wait_private(void *futex);

provider libpthread { THREAD_PROBES };
provider libc { THREAD_PROBES };
