// PostgreSQL, built with --enable-dtrace. Flags are ints, as its macros pass either width.

#define BLOCK int fork, unsigned block, unsigned tablespace, unsigned database, unsigned relation
#define LOCK unsigned field1, unsigned field2, unsigned field3, unsigned field4, unsigned type, int mode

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

	probe sort__start(int type, int unique, int keys, int work_mem, int random_access, int parallel);
	probe sort__start(int type, int unique, int keys, int work_mem, int random_access);
	// In disk blocks for an external sort, or else in kilobytes.
	probe sort__done(int external, int64_t space);

	probe lwlock__acquire(char *tranche, int mode);
	probe lwlock__release(char *tranche);
	probe lwlock__wait__start(char *tranche, int mode);
	probe lwlock__wait__done(char *tranche, int mode);
	probe lwlock__condacquire(char *tranche, int mode);
	probe lwlock__condacquire__fail(char *tranche, int mode);
	probe lwlock__acquire__or__wait(char *tranche, int mode);
	probe lwlock__acquire__or__wait__fail(char *tranche, int mode);
	probe lock__wait__start(LOCK);
	probe lock__wait__done(LOCK);

	// Version 16 gave extending a relation probes of its own.
	probe buffer__read__start(BLOCK, int backend, int extend);
	probe buffer__read__start(BLOCK, int backend);
	probe buffer__read__done(BLOCK, int backend, int extend, int found);
	probe buffer__read__done(BLOCK, int backend, int found);
	probe buffer__extend__start(int fork, unsigned tablespace, unsigned database, unsigned relation,
				    int backend, unsigned blocks);
	probe buffer__extend__done(int fork, unsigned tablespace, unsigned database, unsigned relation,
				   int backend, unsigned blocks, unsigned first_block);
	probe buffer__flush__start(BLOCK);
	probe buffer__flush__done(BLOCK);
	probe buffer__write__dirty__start(BLOCK);
	probe buffer__write__dirty__done(BLOCK);
	probe buffer__checkpoint__start(int flags);
	probe buffer__sync__start(int buffers, int dirty);
	probe buffer__sync__written(int buffer);
	probe buffer__sync__done(int buffers, int written, int dirty);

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

	probe wal__insert(uint8_t rmid, uint8_t info);
};
