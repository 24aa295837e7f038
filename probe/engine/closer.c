#include "engine/closer.h"

#include <sys/eventfd.h>

void closer_init(struct closer *closer)
{
	*closer = (struct closer){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .has_work = PTHREAD_COND_INITIALIZER };
}

// Perf events are closed under the lock that making one needs too, so many at once would only keep
// the supervisor waiting.
static void close_all(struct closer *closer, fd_list *links)
{
	if (uprobe_has_multi())
		uprobe_detach(links);
	while (links->count && !closer->is_ending)
		uprobe_close_links(&links->items[--links->count], 1);
}

// Call with the lock, which it lets go meanwhile.
static void close_waiting(struct closer *closer)
{
	size_t count = closer->waiting.count;
	fd_list links = { 0 };

	vec_each(closing, &closer->waiting)
		vec_each(link, &closing->links)
			vec_push(&links, *link);
	for (size_t i = 0; i < count; i++)
		vec_push(&closer->closing, closer->waiting.items[i]);
	closer->waiting.count = 0;
	pthread_mutex_unlock(&closer->lock);
	close_all(closer, &links);
	pthread_mutex_lock(&closer->lock);
	fd_list_move(&closer->left_open, &links);
	vec_each(closing, &closer->closing)
		vec_push(&closer->done, *closing);
	closer->closing.count = 0;
	eventfd_write(closer->fd, 1);
}

static void *work(void *argument)
{
	struct closer *closer = argument;

	pthread_mutex_lock(&closer->lock);
	while (!closer->is_ending) {
		if (closer->waiting.count)
			close_waiting(closer);
		else
			pthread_cond_wait(&closer->has_work, &closer->lock);
	}
	pthread_mutex_unlock(&closer->lock);
	return NULL;
}

void closer_add(struct closer *closer, fd_list *links, void *tag)
{
	closer->backlog += links->count;
	pthread_mutex_lock(&closer->lock);
	vec_push(&closer->waiting, (struct closing){ *links, tag });
	*links = (fd_list){ 0 };
	if (!closer->has_thread && !closer->is_ending) {
		closer->has_thread = !pthread_create(&closer->thread, NULL, work, closer);
		if (!closer->has_thread)
			close_waiting(closer);
	}
	pthread_cond_signal(&closer->has_work);
	pthread_mutex_unlock(&closer->lock);
}

void closer_collect(struct closer *closer, void (*handler)(void *context, void *tag), void *context)
{
	__typeof__(closer->done) done;
	eventfd_t ignored;

	if (!closer->backlog)
		return;
	eventfd_read(closer->fd, &ignored);
	pthread_mutex_lock(&closer->lock);
	done = closer->done;
	closer->done = (__typeof__(done)){ 0 };
	pthread_mutex_unlock(&closer->lock);
	vec_each(closing, &done) {
		closer->backlog -= closing->links.count;
		vec_free(&closing->links);
		handler(context, closing->tag);
	}
	vec_free(&done);
}

void closer_stop(struct closer *closer)
{
	pthread_mutex_lock(&closer->lock);
	closer->is_ending = true;
	pthread_cond_signal(&closer->has_work);
	pthread_mutex_unlock(&closer->lock);
	if (closer->has_thread)
		pthread_join(closer->thread, NULL);
	closer->has_thread = false;
}

void closer_take_open(struct closer *closer, fd_list *links)
{
	fd_list_move(links, &closer->left_open);
	vec_each(closing, &closer->waiting)
		fd_list_move(links, &closing->links);
	vec_each(closing, &closer->done)
		vec_free(&closing->links);
	vec_free(&closer->waiting);
	vec_free(&closer->closing);
	vec_free(&closer->done);
	closer->backlog = 0;
}
