// HotSpot's probes at the entry to and return from each JNI function. References are handles.

#define ENV void *env
#define OBJECT void *object
#define CLASS void *class
#define ARRAY void *array
#define STRING void *string
#define METHOD void *method_id
#define FIELD void *field_id
#define MEMBER ENV, CLASS, char *name, char *signature
#define REGION int start, int length, void *buffer

// A function's probes, by what it returns. Floats and doubles are not passed to probes.
#define ENTRY(name, parameters) probe name##__entry parameters;
#define GIVES(type, name, parameters) ENTRY(name, parameters) probe name##__return(type result);
#define PLAIN(type, name, parameters) ENTRY(name, parameters)

#define CALLS_AS(HOW, type, Name) \
	HOW(type, Call##Name, (ENV, OBJECT, METHOD)) \
	HOW(type, CallNonvirtual##Name, (ENV, OBJECT, CLASS, METHOD)) \
	HOW(type, CallStatic##Name, (ENV, CLASS, METHOD))
#define CALLS(HOW, type, Type) \
	CALLS_AS(HOW, type, Type##Method) \
	CALLS_AS(HOW, type, Type##MethodA) \
	CALLS_AS(HOW, type, Type##MethodV)
#define FIELDS(type, Type) \
	GIVES(type, Get##Type##Field, (ENV, OBJECT, FIELD)) \
	GIVES(type, GetStatic##Type##Field, (ENV, CLASS, FIELD)) \
	ENTRY(Set##Type##Field, (ENV, OBJECT, FIELD, type value)) \
	ENTRY(SetStatic##Type##Field, (ENV, CLASS, FIELD, type value))
#define FLOAT_FIELDS(Type) \
	ENTRY(Get##Type##Field, (ENV, OBJECT, FIELD)) \
	ENTRY(GetStatic##Type##Field, (ENV, CLASS, FIELD)) \
	ENTRY(Set##Type##Field, (ENV, OBJECT, FIELD)) \
	ENTRY(SetStatic##Type##Field, (ENV, CLASS, FIELD))
#define ARRAYS(Type) \
	GIVES(void *, New##Type##Array, (ENV, int length)) \
	GIVES(void *, Get##Type##ArrayElements, (ENV, ARRAY, void *is_copy)) \
	ENTRY(Release##Type##ArrayElements, (ENV, ARRAY, void *elements, int mode)) \
	ENTRY(Get##Type##ArrayRegion, (ENV, ARRAY, REGION)) \
	ENTRY(Set##Type##ArrayRegion, (ENV, ARRAY, REGION))
#define INTEGER(type, Type) CALLS(GIVES, type, Type) FIELDS(type, Type) ARRAYS(Type)

provider hotspot_jni {
	INTEGER(bool, Boolean)
	INTEGER(int8_t, Byte)
	INTEGER(uint16_t, Char)
	INTEGER(short, Short)
	INTEGER(int, Int)
	INTEGER(int64_t, Long)
	CALLS(GIVES, void *, Object) FIELDS(void *, Object)
	CALLS(PLAIN, void, Float) FLOAT_FIELDS(Float) ARRAYS(Float)
	CALLS(PLAIN, void, Double) FLOAT_FIELDS(Double) ARRAYS(Double)
	CALLS(PLAIN, void, Void)

	GIVES(void *, AllocObject, (ENV, CLASS))
	GIVES(int, AttachCurrentThread, (void *vm, void *env_out, void *arguments))
	GIVES(int, AttachCurrentThreadAsDaemon, (void *vm, void *env_out, void *arguments))
	GIVES(int, CreateJavaVM, (void *vm_out, void *env_out, void *arguments))
	GIVES(void *, DefineClass, (ENV, char *name, void *loader, void *bytes, int length))
	ENTRY(DeleteGlobalRef, (ENV, OBJECT))
	ENTRY(DeleteLocalRef, (ENV, OBJECT))
	ENTRY(DeleteWeakGlobalRef, (ENV, OBJECT))
	GIVES(int, DestroyJavaVM, (void *vm))
	GIVES(int, DetachCurrentThread, (void *vm))
	GIVES(int, EnsureLocalCapacity, (ENV, int capacity))
	GIVES(bool, ExceptionCheck, (ENV))
	ENTRY(ExceptionClear, (ENV))
	ENTRY(ExceptionDescribe, (ENV))
	GIVES(void *, ExceptionOccurred, (ENV))
	ENTRY(FatalError, (ENV, char *message))
	GIVES(void *, FindClass, (ENV, char *name))
	GIVES(void *, FromReflectedField, (ENV, OBJECT))
	GIVES(void *, FromReflectedMethod, (ENV, OBJECT))
	GIVES(int, GetArrayLength, (ENV, ARRAY))
	GIVES(int, GetCreatedJavaVMs, (void *buffer, int capacity, void *count_out))
	GIVES(int, GetDefaultJavaVMInitArgs, (void *arguments))
	GIVES(void *, GetDirectBufferAddress, (ENV, void *buffer))
	GIVES(int64_t, GetDirectBufferCapacity, (ENV, void *buffer))
	GIVES(int, GetEnv, (void *vm, void *env_out, int version))
	GIVES(void *, GetFieldID, (MEMBER))
	GIVES(int, GetJavaVM, (ENV, void *vm_out))
	GIVES(void *, GetMethodID, (MEMBER))
	GIVES(void *, GetObjectArrayElement, (ENV, ARRAY, int index))
	GIVES(void *, GetObjectClass, (ENV, OBJECT))
	GIVES(int64_t, GetObjectRefType, (ENV, OBJECT))
	GIVES(void *, GetPrimitiveArrayCritical, (ENV, ARRAY, void *is_copy))
	GIVES(void *, GetStaticFieldID, (MEMBER))
	GIVES(void *, GetStaticMethodID, (MEMBER))
	GIVES(void *, GetStringChars, (ENV, STRING, void *is_copy))
	GIVES(void *, GetStringCritical, (ENV, STRING, void *is_copy))
	GIVES(int, GetStringLength, (ENV, STRING))
	ENTRY(GetStringRegion, (ENV, STRING, REGION))
	GIVES(char *, GetStringUTFChars, (ENV, STRING, void *is_copy))
	GIVES(int, GetStringUTFLength, (ENV, STRING))
	GIVES(int64_t, GetStringUTFLengthAsLong, (ENV, STRING))
	ENTRY(GetStringUTFRegion, (ENV, STRING, REGION))
	GIVES(void *, GetSuperclass, (ENV, CLASS))
	GIVES(int, GetVersion, (ENV))
	GIVES(bool, IsAssignableFrom, (ENV, void *subclass, void *superclass))
	GIVES(bool, IsInstanceOf, (ENV, OBJECT, CLASS))
	GIVES(bool, IsSameObject, (ENV, void *first, void *second))
	GIVES(int, MonitorEnter, (ENV, OBJECT))
	GIVES(int, MonitorExit, (ENV, OBJECT))
	GIVES(void *, NewDirectByteBuffer, (ENV, void *address, int64_t capacity))
	GIVES(void *, NewGlobalRef, (ENV, OBJECT))
	GIVES(void *, NewLocalRef, (ENV, OBJECT))
	GIVES(void *, NewObject, (ENV, CLASS, METHOD))
	GIVES(void *, NewObjectA, (ENV, CLASS, METHOD))
	GIVES(void *, NewObjectArray, (ENV, int length, CLASS, void *initial))
	GIVES(void *, NewObjectV, (ENV, CLASS, METHOD))
	GIVES(void *, NewString, (ENV, char16_t utf16[length], int length))
	GIVES(void *, NewStringUTF, (ENV, char *text))
	GIVES(void *, NewWeakGlobalRef, (ENV, OBJECT))
	GIVES(void *, PopLocalFrame, (ENV, OBJECT))
	GIVES(int, PushLocalFrame, (ENV, int capacity))
	GIVES(int, RegisterNatives, (ENV, CLASS, void *methods, int count))
	ENTRY(ReleasePrimitiveArrayCritical, (ENV, ARRAY, void *elements, int mode))
	ENTRY(ReleaseStringChars, (ENV, STRING, void *utf16))
	ENTRY(ReleaseStringCritical, (ENV, STRING, void *utf16))
	ENTRY(ReleaseStringUTFChars, (ENV, STRING, char *text))
	ENTRY(SetObjectArrayElement, (ENV, ARRAY, int index, void *value))
	GIVES(int, Throw, (ENV, OBJECT))
	GIVES(int, ThrowNew, (ENV, CLASS, char *message))
	GIVES(void *, ToReflectedField, (ENV, CLASS, FIELD, bool is_static))
	GIVES(void *, ToReflectedMethod, (ENV, CLASS, METHOD, bool is_static))
	GIVES(int, UnregisterNatives, (ENV, CLASS))
};
