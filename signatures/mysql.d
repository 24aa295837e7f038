// MySQL up to 5.7, and MariaDB, built with -DENABLE_DTRACE=ON. A status of 0 is success.

// These are numbers of the client protocol. MySQL and MariaDB differ on the later ones.
enum enum_server_command {
	COM_SLEEP, COM_QUIT, COM_INIT_DB, COM_QUERY, COM_FIELD_LIST, COM_CREATE_DB, COM_DROP_DB,
	COM_REFRESH, COM_SHUTDOWN, COM_STATISTICS, COM_PROCESS_INFO, COM_CONNECT, COM_PROCESS_KILL,
	COM_DEBUG, COM_PING, COM_TIME, COM_DELAYED_INSERT, COM_CHANGE_USER, COM_BINLOG_DUMP,
	COM_TABLE_DUMP, COM_CONNECT_OUT, COM_REGISTER_SLAVE, COM_STMT_PREPARE, COM_STMT_EXECUTE,
	COM_STMT_SEND_LONG_DATA, COM_STMT_CLOSE, COM_STMT_RESET, COM_SET_OPTION, COM_STMT_FETCH
};

#define STATUS int status
#define ROWS STATUS, uint64_t rows
#define CHANGES STATUS, uint64_t matched, uint64_t changed
#define CONNECTION uint64_t connection_id
#define ACCOUNT char *user, char *host
#define QUERY char *query, CONNECTION, char *database, ACCOUNT
#define TABLE char *database, char *table
#define KEY_CACHE size_t used, size_t free

// Declares NAME__start and NAME__done.
#define SPAN(name, start, done) probe name##__start start; probe name##__done done;

provider mysql {
	SPAN(connection, (CONNECTION, ACCOUNT), (STATUS, CONNECTION))
	SPAN(command, (CONNECTION, enum enum_server_command command, ACCOUNT), (STATUS))
	SPAN(query, (QUERY), (STATUS))
	SPAN(query__parse, (char *query), (STATUS))
	// `type` is 0 for a plain query, 1 if prepared, 2 for a cursor and 3 in a stored procedure.
	SPAN(query__exec, (QUERY, int type), (STATUS))
	probe query__cache__hit(char *query, uint64_t rows);
	probe query__cache__miss(char *query);

	SPAN(select, (char *query), (ROWS))
	SPAN(insert, (char *query), (ROWS))
	SPAN(insert__select, (char *query), (ROWS))
	SPAN(delete, (char *query), (ROWS))
	SPAN(multi__delete, (char *query), (ROWS))
	SPAN(update, (char *query), (CHANGES))
	SPAN(multi__update, (char *query), (CHANGES))
	SPAN(filesort, (TABLE), (ROWS))

	SPAN(read__row, (TABLE, int is_scan), (STATUS))
	SPAN(index__read__row, (TABLE), (STATUS))
	SPAN(insert__row, (TABLE), (STATUS))
	SPAN(update__row, (TABLE), (STATUS))
	SPAN(delete__row, (TABLE), (STATUS))
	SPAN(handler__rdlock, (TABLE), (STATUS))
	SPAN(handler__wrlock, (TABLE), (STATUS))
	SPAN(handler__unlock, (TABLE), (STATUS))

	SPAN(net__read, (), (STATUS, size_t bytes))
	SPAN(net__write, (size_t bytes), (STATUS))

	SPAN(keycache__read, (char *path, size_t bytes, KEY_CACHE), (KEY_CACHE))
	SPAN(keycache__write, (char *path, size_t bytes, KEY_CACHE), (KEY_CACHE))
	probe keycache__read__block(size_t bytes);
	probe keycache__write__block(size_t bytes);
};
