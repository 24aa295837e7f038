// libevent 2.1 limits neither how many connections there are nor how long each may last. So we hold
// a reference to each connection's bufferevent, by which we can end it.
#include "output/http.h"

#include "common/clock.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/resource.h>

enum {
	CLIENTS_MAX = 256,
	FILES_FOR_EACH_CLIENT = 8, // most descriptors must stay free for tracing
	HEADERS_BYTES_MAX = 8 * 1024,
	RECEIVED_BYTES_MAX = 32 * 1024,
	// Slow clients may keep older pages alive up to the larger of these two.
	PAGES_BYTES_MAX = 64 << 20,
	PAGES_MAX = 3,
};

static const struct timeval time_to_ask = { .tv_sec = 10 }, time_to_read = { .tv_sec = 60 },
			    pause_after_error = { .tv_sec = 1 };

// A response's body, which all clients that asked together share.
struct page {
	struct sink text;
	size_t size, readers;
};

// A connection serves one request.
struct client {
	struct http *http;
	struct bufferevent *connection;
	struct event *deadline;
	size_t received_bytes;
	uint64_t asked_ns;		// or 0
	struct evhttp_request *request; // while it waits for its page
	struct page *page;
};

struct http {
	struct evhttp *server;
	void (*on_scrape)(void *context);
	void *context;
	VEC(struct client *) clients; // oldest first
	size_t clients_max, page_bytes;
};

static void release_page(struct http *http, struct page *page)
{
	if (!page || --page->readers)
		return;
	http->page_bytes -= page->size;
	sink_discard(&page->text);
	free(page);
}

static void count_received(struct evbuffer *input, const struct evbuffer_cb_info *change,
			   void *context)
{
	struct client *client = context;

	(void)input;
	client->received_bytes += change->n_added;
	if (client->received_bytes > RECEIVED_BYTES_MAX)
		event_active(client->deadline, EV_TIMEOUT, 0);
}

static void drop_client(struct client *client)
{
	struct http *http = client->http;
	size_t kept = 0;

	vec_each(other, &http->clients)
		if (*other != client)
			http->clients.items[kept++] = *other;
	http->clients.count = kept;
	evbuffer_remove_cb(bufferevent_get_input(client->connection), count_received, client);
	bufferevent_disable(client->connection, EV_READ | EV_WRITE);
	// At this, evhttp frees its side of the connection, but leaves us a request that waits.
	bufferevent_trigger_event(client->connection, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
	if (client->request)
		evhttp_request_free(client->request);
	bufferevent_decref(client->connection);
	event_free(client->deadline);
	release_page(http, client->page);
	free(client);
}

static void drop_at_deadline(evutil_socket_t fd, short events, void *client)
{
	(void)fd;
	(void)events;
	drop_client(client);
}

// evhttp takes its callbacks away when it has finished with a connection.
static void drop_finished_clients(struct http *http)
{
	for (size_t i = http->clients.count; i--;) {
		bufferevent_event_cb on_event;

		bufferevent_getcb(http->clients.items[i]->connection, NULL, NULL, &on_event, NULL);
		if (!on_event)
			drop_client(http->clients.items[i]);
	}
}

// The oldest client of the larger group goes: of those that have asked, or of those that have not.
// A crowd of either kind thus never pushes out a scrape that is of the other kind just now.
static void make_room_for_client(struct http *http)
{
	size_t asking = 0;

	drop_finished_clients(http);
	if (http->clients.count < http->clients_max)
		return;
	vec_each(client, &http->clients)
		asking += (*client)->asked_ns > 0;
	vec_each(client, &http->clients) {
		if (((*client)->asked_ns > 0) == (asking > http->clients.count / 2)) {
			drop_client(*client);
			return;
		}
	}
}

static struct bufferevent *accept_client(struct event_base *base, void *context)
{
	struct http *http = context;
	struct client *client = xcalloc(1, sizeof *client);

	make_room_for_client(http);
	client->http = http;
	client->connection = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	client->deadline = evtimer_new(base, drop_at_deadline, client);
	bufferevent_incref(client->connection);
	evbuffer_add_cb(bufferevent_get_input(client->connection), count_received, client);
	evtimer_add(client->deadline, &time_to_ask);
	vec_push(&http->clients, client);
	return client->connection;
}

static void finish_client(struct evhttp_request *request, void *client)
{
	(void)request;
	event_active(((struct client *)client)->deadline, EV_TIMEOUT, 0);
}

static void take_scrape(struct evhttp_request *request, void *context)
{
	struct http *http = context;
	struct bufferevent *connection =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));

	// A client may close its half of the connection once it has asked.
	bufferevent_disable(connection, EV_READ);
	vec_each(client, &http->clients) {
		if ((*client)->connection == connection) {
			(*client)->request = request;
			(*client)->asked_ns = clock_now_ns();
			evtimer_add((*client)->deadline, &time_to_read);
		}
	}
	http->on_scrape(http->context);
}

static void refuse_path(struct evhttp_request *request, void *context)
{
	(void)context;
	evhttp_send_error(request, HTTP_NOTFOUND, "Not Found: try /metrics");
}

static void send_page(struct client *client, struct page *page)
{
	struct evhttp_request *request = client->request;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	release_page(client->http, client->page);
	client->request = NULL;
	client->page = page;
	page->readers++;
	evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	evhttp_add_header(headers, "Connection", "close");
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		evbuffer_add_reference(evhttp_request_get_output_buffer(request), page->text.start,
				       page->size, NULL, NULL);
	evhttp_request_set_on_complete_cb(request, finish_client, client);
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void make_room_for_page(struct http *http, size_t size)
{
	drop_finished_clients(http);
	for (size_t i = 0; i < http->clients.count &&
			   http->page_bytes + size > MAX(PAGES_BYTES_MAX, PAGES_MAX * size);) {
		if (http->clients.items[i]->page)
			drop_client(http->clients.items[i]);
		else
			i++;
	}
}

bool http_answer(struct http *http, struct sink *text, uint64_t time_ns)
{
	struct page *page = xcalloc(1, sizeof *page);
	bool has_more = false;

	*page = (struct page){ .text = *text, .size = text->cursor - text->start, .readers = 1 };
	make_room_for_page(http, page->size);
	http->page_bytes += page->size;
	vec_each(client, &http->clients) {
		if ((*client)->request && (*client)->asked_ns <= time_ns)
			send_page(*client, page);
		has_more |= (*client)->request != NULL;
	}
	release_page(http, page);
	return has_more;
}

static void resume_listener(evutil_socket_t fd, short events, void *listener)
{
	(void)fd;
	(void)events;
	evconnlistener_enable(listener);
}

// When descriptors have run out, the socket stays readable and each accept fails at once.
static void pause_listener(struct evconnlistener *listener, void *context)
{
	(void)context;
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_listener,
			listener, &pause_after_error);
}

struct http *http_open(struct event_base *base, const listener_list *listeners,
		       void (*on_scrape)(void *context), void *context)
{
	struct http *http = xcalloc(1, sizeof *http);
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	*http = (struct http){ .server = evhttp_new(base),
			       .on_scrape = on_scrape,
			       .context = context,
			       .clients_max =
				       MIN(CLIENTS_MAX, files.rlim_cur / FILES_FOR_EACH_CLIENT) };
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(http->server, HEADERS_BYTES_MAX);
	evhttp_set_max_body_size(http->server, 0);
	evhttp_set_bevcb(http->server, accept_client, http);
	evhttp_set_cb(http->server, "/metrics", take_scrape, http);
	evhttp_set_gencb(http->server, refuse_path, NULL);
	vec_each(each, listeners) {
		struct evconnlistener *listener =
			evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, each->fd);

		evconnlistener_set_error_cb(listener, pause_listener);
		evhttp_bind_listener(http->server, listener);
	}
	return http;
}

void http_close(struct http *http)
{
	if (!http)
		return;
	for (size_t i = http->clients.count; i--;)
		drop_client(http->clients.items[i]);
	vec_free(&http->clients);
	evhttp_free(http->server);
	free(http);
}
