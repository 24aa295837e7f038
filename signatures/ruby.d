// CRuby, built with --enable-dtrace.

#define PLACE char *filename, int lineno

provider ruby {
	probe method__entry(char *classname, char *methodname, PLACE);
	probe method__return(char *classname, char *methodname, PLACE);
	probe cmethod__entry(char *classname, char *methodname, PLACE);
	probe cmethod__return(char *classname, char *methodname, PLACE);
	probe require__entry(char *requiredfile, PLACE);
	probe require__return(char *requiredfile, PLACE);
	probe find__require__entry(char *requiredfile, PLACE);
	probe find__require__return(char *requiredfile, PLACE);
	probe load__entry(char *loadedfile, PLACE);
	probe load__return(char *loadedfile, PLACE);
	probe raise(char *classname, PLACE);
	probe object__create(char *classname, PLACE);
	probe array__create(long length, PLACE);
	probe hash__create(long length, PLACE);
	probe string__create(long length, PLACE);
	probe symbol__create(char *str, PLACE);
	probe parse__begin(char *sourcefile, int lineno);
	probe parse__end(char *sourcefile, int lineno);
	probe method__cache__clear(char *class, PLACE);
};
