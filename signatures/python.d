// CPython, built with --with-dtrace.

provider python {
	probe function__entry(char *filename, char *funcname, int lineno);
	// 3.11 reaches function__entry only on its tracing path, which the line probe turns on.
#pragma usdtprobe companion function__entry line
	probe function__return(char *filename, char *funcname, int lineno);
	// Some builds add the module.
	probe function__entry(char *filename, char *funcname, int lineno, char *modulename);
	probe function__return(char *filename, char *funcname, int lineno, char *modulename);
	probe line(char *filename, char *funcname, int lineno);
	probe gc__start(int generation);
	probe gc__done(long collected);
	probe import__find__load__start(char *modulename);
	probe import__find__load__done(char *modulename, int found);
	probe audit(char *event, void *tuple);

#pragma usdtprobe span import import__find__load__start import__find__load__done
};
