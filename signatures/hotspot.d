// The HotSpot JVM. Its names are counted, and have no NUL at their end.

#define TEXT(name) char name[name##_len], long name##_len
#define METHOD TEXT(class_name), TEXT(method_name), TEXT(signature)
#define MONITOR int64_t java_thread_id, void *monitor, TEXT(class_name)
#define INITIALIZATION TEXT(class_name), void *class_loader, long thread_type
#define POOL TEXT(mgr_name), TEXT(pool_name), \
	size_t initial_size, size_t used, size_t committed, size_t max_size
#define THREAD TEXT(thread_name), int64_t java_thread_id, long native_thread_id, bool is_daemon

provider hotspot {
	probe class__loaded(TEXT(class_name), void *class_loader, bool is_shared);
	probe class__unloaded(TEXT(class_name), void *class_loader, bool is_shared);
	probe class__initialization__required(INITIALIZATION);
	probe class__initialization__recursive(INITIALIZATION, bool wait);
	probe class__initialization__concurrent(INITIALIZATION, bool wait);
	probe class__initialization__erroneous(INITIALIZATION, bool wait);
	probe class__initialization__super__failed(INITIALIZATION, bool wait);
	probe class__initialization__clinit(INITIALIZATION, bool wait);
	probe class__initialization__error(INITIALIZATION, bool wait);
	probe class__initialization__end(INITIALIZATION, bool wait);

	probe gc__begin(bool is_full);
	probe mem__pool__gc__begin(POOL);
	probe mem__pool__gc__end(POOL);
	probe object__alloc(int64_t java_thread_id, TEXT(class_name), long size);

	probe method__entry(int64_t java_thread_id, METHOD);
	probe method__return(int64_t java_thread_id, METHOD);
	probe method__compile__begin(TEXT(compiler_name), METHOD);
	probe method__compile__end(TEXT(compiler_name), METHOD, bool is_success);
	probe compiled__method__load(METHOD, void *code, long code_size);
	probe compiled__method__unload(METHOD);

	probe monitor__contended__enter(MONITOR);
	probe monitor__contended__entered(MONITOR);
	probe monitor__contended__exit(MONITOR);
	probe monitor__wait(MONITOR, int64_t timeout_ms);
	probe monitor__waited(MONITOR);
	probe monitor__notify(MONITOR);
	probe monitor__notifyAll(MONITOR);

	probe thread__start(THREAD);
	probe thread__stop(THREAD);
	probe thread__sleep__begin(int64_t ms);
	probe thread__sleep__end(int interrupted);
	probe thread__park__begin(void *parker, int absolute, int64_t time);
	probe thread__park__end(void *parker);
	probe thread__unpark(void *parker);

	probe vmops__request(TEXT(operation), int mode);
	probe vmops__begin(TEXT(operation), int mode);
	probe vmops__end(TEXT(operation), int mode);

	// The wait for a monitor that another thread holds, and the time in Object.wait().
#pragma usdtprobe span monitor-contended monitor__contended__enter monitor__contended__entered single
#pragma usdtprobe span monitor-wait monitor__wait monitor__waited single
};
