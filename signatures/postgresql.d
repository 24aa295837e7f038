// PostgreSQL, built with --enable-dtrace. Booleans are ints, as its macros pass either width.

typedef enum {
	InvalidForkNumber = -1, MAIN_FORKNUM, FSM_FORKNUM, VISIBILITYMAP_FORKNUM, INIT_FORKNUM
} ForkNumber;

// Version 16 added the last one.
typedef enum {
	LOCKTAG_RELATION, LOCKTAG_RELATION_EXTEND, LOCKTAG_DATABASE_FROZEN_IDS, LOCKTAG_PAGE,
	LOCKTAG_TUPLE, LOCKTAG_TRANSACTION, LOCKTAG_VIRTUALTRANSACTION, LOCKTAG_SPECULATIVE_TOKEN,
	LOCKTAG_OBJECT, LOCKTAG_USERLOCK, LOCKTAG_ADVISORY, LOCKTAG_APPLY_TRANSACTION
} LockTagType;

typedef enum {
	NoLock, AccessShareLock, RowShareLock, RowExclusiveLock, ShareUpdateExclusiveLock, ShareLock,
	ShareRowExclusiveLock, ExclusiveLock, AccessExclusiveLock
} LOCKMODE;

typedef enum { LW_EXCLUSIVE, LW_SHARED, LW_WAIT_UNTIL_FREE } LWLockMode;

enum sort_type { HEAP_SORT, INDEX_SORT, DATUM_SORT, CLUSTER_SORT };
// PostgreSQL has no names for these.
enum sort_role { SORT_SERIAL, SORT_WORKER, SORT_LEADER };

enum checkpoint_flags {
	CHECKPOINT_IS_SHUTDOWN = 1 << 0, CHECKPOINT_END_OF_RECOVERY = 1 << 1,
	CHECKPOINT_IMMEDIATE = 1 << 2, CHECKPOINT_FORCE = 1 << 3, CHECKPOINT_FLUSH_ALL = 1 << 4,
	CHECKPOINT_WAIT = 1 << 5, CHECKPOINT_REQUESTED = 1 << 6, CHECKPOINT_CAUSE_XLOG = 1 << 7,
	CHECKPOINT_CAUSE_TIME = 1 << 8
};

typedef enum {
	RM_XLOG_ID, RM_XACT_ID, RM_SMGR_ID, RM_CLOG_ID, RM_DBASE_ID, RM_TBLSPC_ID, RM_MULTIXACT_ID,
	RM_RELMAP_ID, RM_STANDBY_ID, RM_HEAP2_ID, RM_HEAP_ID, RM_BTREE_ID, RM_HASH_ID, RM_GIN_ID,
	RM_GIST_ID, RM_SEQ_ID, RM_SPGIST_ID, RM_BRIN_ID, RM_COMMIT_TS_ID, RM_REPLORIGIN_ID,
	RM_GENERIC_ID, RM_LOGICALMSG_ID
} RmgrId;

#define BLOCK ForkNumber fork, unsigned block, unsigned tablespace, unsigned database, unsigned relation
#define LOCK_FIELDS unsigned field1, unsigned field2, unsigned field3, unsigned field4

provider postgresql {
	probe transaction__start(unsigned local_xid);
	probe transaction__commit(unsigned local_xid);
	probe transaction__abort(unsigned local_xid);

	probe query__start(char *query);
	probe query__done(char *query);
	probe query__parse__start(char *query);
	probe query__parse__done(char *query);
	probe query__rewrite__start(char *query);
	probe query__rewrite__done(char *query);
	probe statement__status(char *status);

	probe sort__start(enum sort_type type, int unique, int keys, int work_mem, int random_access,
			  enum sort_role parallel);
	probe sort__start(enum sort_type type, int unique, int keys, int work_mem, int random_access);
	// In disk blocks for an external sort, or else in kilobytes.
	probe sort__done(int external, int64_t space);

	probe lwlock__acquire(char *tranche, LWLockMode mode);
	probe lwlock__release(char *tranche);
	probe lwlock__wait__start(char *tranche, LWLockMode mode);
	probe lwlock__wait__done(char *tranche, LWLockMode mode);
	probe lwlock__condacquire(char *tranche, LWLockMode mode);
	probe lwlock__condacquire__fail(char *tranche, LWLockMode mode);
	probe lwlock__acquire__or__wait(char *tranche, LWLockMode mode);
	probe lwlock__acquire__or__wait__fail(char *tranche, LWLockMode mode);
	// Before version 13, the lock types had other numbers. That version added hash_mem_multiplier.
	probe lock__wait__start(LOCK_FIELDS, LockTagType type, LOCKMODE mode);
#pragma usdtprobe requires lock__wait__start hash_mem_multiplier
	probe lock__wait__start(LOCK_FIELDS, unsigned type, LOCKMODE mode);
	probe lock__wait__done(LOCK_FIELDS, LockTagType type, LOCKMODE mode);
#pragma usdtprobe requires lock__wait__done hash_mem_multiplier
	probe lock__wait__done(LOCK_FIELDS, unsigned type, LOCKMODE mode);

	// Version 16 gave extending a relation probes of its own.
	probe buffer__read__start(BLOCK, int backend, int extend);
	probe buffer__read__start(BLOCK, int backend);
	probe buffer__read__done(BLOCK, int backend, int extend, int found);
	probe buffer__read__done(BLOCK, int backend, int found);
	probe buffer__extend__start(ForkNumber fork, unsigned tablespace, unsigned database, unsigned relation,
				    int backend, unsigned blocks);
	probe buffer__extend__done(ForkNumber fork, unsigned tablespace, unsigned database, unsigned relation,
				   int backend, unsigned blocks, unsigned first_block);
	probe buffer__flush__start(BLOCK);
	probe buffer__flush__done(BLOCK);
	probe buffer__write__dirty__start(BLOCK);
	probe buffer__write__dirty__done(BLOCK);
	// Old versions number the checkpoint flags differently too.
	probe buffer__checkpoint__start(enum checkpoint_flags flags);
#pragma usdtprobe requires buffer__checkpoint__start hash_mem_multiplier
	probe buffer__checkpoint__start(int flags);
	probe buffer__sync__start(int buffers, int dirty);
	probe buffer__sync__written(int buffer);
	probe buffer__sync__done(int buffers, int written, int dirty);

	probe checkpoint__start(enum checkpoint_flags flags);
#pragma usdtprobe requires checkpoint__start hash_mem_multiplier
	probe checkpoint__start(int flags);
	probe checkpoint__done(int written, int buffers, int wal_added, int wal_removed, int wal_recycled);
	probe clog__checkpoint__start(int online);
	probe clog__checkpoint__done(int online);
	probe subtrans__checkpoint__start(int online);
	probe subtrans__checkpoint__done(int online);
	probe multixact__checkpoint__start(int online);
	probe multixact__checkpoint__done(int online);

	probe smgr__md__read__start(BLOCK, int backend);
	probe smgr__md__read__done(BLOCK, int backend, long bytes, long requested);
	probe smgr__md__write__start(BLOCK, int backend);
	probe smgr__md__write__done(BLOCK, int backend, long bytes, long requested);

	probe wal__insert(RmgrId rmid, uint8_t info);

	// statement__status has the text under every protocol, and NULL when the session goes idle.
	// It also fires when a statement is parsed or bound, so one counts only if it has executed.
#pragma usdtprobe span statement statement__status(char *query) statement__status inner query__execute__done
	// A query that fails fires no query__done.
#pragma usdtprobe span query query__start query__done cancel statement__status
	// These are the transactions that commit.
#pragma usdtprobe span transaction transaction__start transaction__commit cancel transaction__abort
};
