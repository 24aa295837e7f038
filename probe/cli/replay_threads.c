#include "cli/replay_threads.h"

#include "cli/replay.h"

static int open_replay(struct replay_thread *thread, struct recordings *recordings)
{
	if (!thread->questions.count)
		return 0;
	return replay_open(&thread->replay, &(struct replay_setup){ .recordings = recordings,
								    .questions = &thread->questions,
								    .allows_unmatched = true });
}

static void *run_replay(void *argument)
{
	struct replay_thread *thread = argument;

	if (thread->replay)
		thread->error = replay_hits(thread->replay, thread->handler, thread->context,
					    thread->totals);
	return NULL;
}

// Planning uses what all questions share, such as signatures, so it is done here.
int replay_threads_run(struct replay_thread *threads, size_t count, struct recordings *recordings)
{
	int error = open_replay(threads, recordings);

	for (size_t i = 1; i < count && !error; i++) {
		recordings_copy(&threads[i].copy, recordings);
		error = open_replay(&threads[i], &threads[i].copy);
	}
	if (error)
		return error;
	for (size_t i = 1; i < count; i++)
		threads[i].has_thread =
			!pthread_create(&threads[i].thread, NULL, run_replay, &threads[i]);
	for (size_t i = 0; i < count; i++) {
		if (threads[i].has_thread)
			pthread_join(threads[i].thread, NULL);
		else
			run_replay(&threads[i]);
		error = error ?: threads[i].error;
	}
	return error;
}

void replay_threads_close(struct replay_thread *threads, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		replay_close(threads[i].replay);
		recordings_close_copy(&threads[i].copy);
	}
}
