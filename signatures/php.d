// PHP, built with --enable-dtrace.

// `scope` is "::" for a method, and empty like `classname` for a function.
#define CALL char *funcname, char *filename, int lineno, char *classname, char *scope
#define REQUEST char *filename, char *uri, char *method

provider php {
	probe request__startup(REQUEST);
	probe request__shutdown(REQUEST);
	// PHP passes no valid `opened_path` for a file that it has not opened yet.
	probe compile__file__entry(char *opened_path, char *filename);
	probe compile__file__return(char *opened_path, char *filename);
	probe function__entry(CALL);
	probe function__return(CALL);
	probe execute__entry(char *filename, int lineno);
	probe execute__return(char *filename, int lineno);
	probe exception__thrown(char *classname);
	// This is no C string but a zend_string, whose text begins 24 bytes in on a 64-bit machine.
	probe exception__caught(void *zend_classname);
	probe error(char *message, char *filename, int lineno);

#pragma usdtprobe span request request__startup request__shutdown single
};
