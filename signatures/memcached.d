// memcached, built with --enable-dtrace. A key has a length, and may run on into other data.
// Lengths and sizes are longs here, as some callers pass a size_t.

#define TEXT(name, length) char name[length], long length
#define KEY TEXT(key, keylen)
// `size` is -1 where the key was not found, or the item was not stored.
#define COMMAND int connid, KEY, int size, uint64_t casid

provider memcached {
	probe conn__create(void *conn);
	probe conn__destroy(void *conn);
	probe conn__allocate(int connid);
	probe conn__release(int connid);
	probe conn__dispatch(int connid, int64_t threadid);

	probe process__command__start(int connid, TEXT(request, size));
	probe process__command__end(int connid, TEXT(response, size));
	probe command__get(COMMAND);
	probe command__touch(COMMAND);
	probe command__set(COMMAND);
	probe command__add(COMMAND);
	probe command__replace(COMMAND);
	probe command__append(COMMAND);
	probe command__prepend(COMMAND);
	probe command__cas(COMMAND);
	probe command__incr(int connid, KEY, uint64_t value);
	probe command__decr(int connid, KEY, uint64_t value);
	probe command__delete(int connid, KEY);

	probe item__link(KEY, int size);
	probe item__unlink(KEY, int size);
	probe item__remove(KEY, int size);
	probe item__update(KEY, int size);
	probe item__replace(TEXT(oldkey, oldkeylen), int oldsize, TEXT(newkey, newkeylen), int newsize);

	probe assoc__find(KEY, int depth);
	probe assoc__insert(KEY);
	probe assoc__delete(KEY);
	// Older versions add the number of items in the table.
	probe assoc__insert(KEY, unsigned items);
	probe assoc__delete(KEY, unsigned items);

	probe slabs__allocate(long size, int slabclass, int slabsize, void *chunk);
	probe slabs__allocate__failed(long size, int slabclass);
	probe slabs__free(long size, int slabclass, void *chunk);
	probe slabs__slabclass__allocate(int slabclass);
	probe slabs__slabclass__allocate__failed(int slabclass);
};
