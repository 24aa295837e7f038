// GNU libstdc++. `type` points to the exception's std::type_info.

provider libstdcxx {
	probe throw(void *exception, void *type);
	probe rethrow(void *exception, void *type);
	probe catch(void *exception, void *type);
};
