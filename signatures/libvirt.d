// libvirt and its QEMU driver. Its macros widen every number to a pointer's size, so all are longs.

typedef enum {
	VIR_EVENT_HANDLE_READABLE = 1 << 0, VIR_EVENT_HANDLE_WRITABLE = 1 << 1,
	VIR_EVENT_HANDLE_ERROR = 1 << 2, VIR_EVENT_HANDLE_HANGUP = 1 << 3
} virEventHandleType;

typedef enum {
	VIR_NET_CALL, VIR_NET_REPLY, VIR_NET_MESSAGE, VIR_NET_STREAM, VIR_NET_CALL_WITH_FDS,
	VIR_NET_REPLY_WITH_FDS, VIR_NET_STREAM_HOLE
} virNetMessageType;

typedef enum { VIR_NET_OK, VIR_NET_ERROR, VIR_NET_CONTINUE } virNetMessageStatus;

#define CALLBACK void *callback, void *opaque
#define PROCEDURE long program, long version, long procedure
#define MESSAGE void *client, long length, PROCEDURE, virNetMessageType type, \
	virNetMessageStatus status, long serial
#define KEEPALIVE void *keepalive, void *client
#define SESSION void *context, void *session
#define BUFFER void *monitor, char data[length], long length
#define OUTCOME long result, long errno

provider libvirt {
	probe object_new(void *object, char *classname);
	probe object_ref(void *object);
	probe object_unref(void *object);
	probe object_dispose(void *object);

	probe event_glib_add_handle(long watch, long fd, virEventHandleType events, CALLBACK,
				    void *free_callback);
	probe event_glib_update_handle(long watch, virEventHandleType events);
	probe event_glib_dispatch_handle(long watch, virEventHandleType events, CALLBACK);
	probe event_glib_remove_handle(long watch);
	probe event_glib_remove_handle_idle(long watch, void *free_callback, void *opaque);
	probe event_glib_add_timeout(long timer, long interval_ms, CALLBACK, void *free_callback);
	probe event_glib_update_timeout(long timer, long interval_ms);
	probe event_glib_dispatch_timeout(long timer, CALLBACK);
	probe event_glib_remove_timeout(long timer);
	probe event_glib_remove_timeout_idle(long timer, void *free_callback, void *opaque);

	probe rpc_socket_new(void *socket, long fd, long error_fd, long child_pid, char *local_address,
			     char *remote_address);
	probe rpc_socket_send_fd(void *socket, long fd);
	probe rpc_socket_recv_fd(void *socket, long fd);
	probe rpc_socket_dispose(void *socket);

	probe rpc_client_new(void *client, void *socket);
	probe rpc_client_msg_tx_queue(MESSAGE);
	probe rpc_client_msg_rx(MESSAGE);
	probe rpc_client_dispose(void *client);
	probe rpc_server_client_new(void *client, void *socket);
	probe rpc_server_client_msg_tx_queue(MESSAGE);
	probe rpc_server_client_msg_rx(MESSAGE);
	probe rpc_server_client_auth_allow(void *client, long auth_type, char *identity);
	probe rpc_server_client_auth_deny(void *client, long auth_type, char *identity);
	probe rpc_server_client_auth_fail(void *client, long auth_type);
	probe rpc_server_client_dispose(void *client);

	probe rpc_keepalive_new(KEEPALIVE);
	probe rpc_keepalive_start(KEEPALIVE, long interval, long count);
	probe rpc_keepalive_send(KEEPALIVE, PROCEDURE);
	probe rpc_keepalive_received(KEEPALIVE, PROCEDURE);
	probe rpc_keepalive_timeout(KEEPALIVE, long tries_left, long idle);
	probe rpc_keepalive_stop(KEEPALIVE);
	probe rpc_keepalive_dispose(void *keepalive);

	probe rpc_tls_context_new(void *context, char *ca_file, char *crl_file, char *cert_file,
				  char *key_file, long checks_cert, long requires_valid_cert,
				  long is_server);
	probe rpc_tls_context_session_allow(SESSION, char *distinguished_name);
	probe rpc_tls_context_session_deny(SESSION, char *distinguished_name);
	probe rpc_tls_context_session_fail(SESSION);
	probe rpc_tls_context_dispose(void *context);
	probe rpc_tls_session_new(void *session, void *context, char *hostname, long is_server);
	probe rpc_tls_session_handshake_pass(void *session);
	probe rpc_tls_session_handshake_fail(void *session);
	probe rpc_tls_session_dispose(void *session);

	probe qemu_monitor_new(void *monitor, long fd);
	probe qemu_monitor_send_msg(void *monitor, char *message, long fd);
	probe qemu_monitor_recv_reply(void *monitor, char *reply);
	probe qemu_monitor_recv_event(void *monitor, char *event);
	probe qemu_monitor_io_process(BUFFER);
	probe qemu_monitor_io_write(BUFFER, OUTCOME);
	probe qemu_monitor_io_send_fd(void *monitor, long fd, OUTCOME);
	probe qemu_monitor_close(void *monitor);
};
