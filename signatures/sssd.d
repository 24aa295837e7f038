// SSSD, built with --enable-systemtap.

enum ldap_scope { LDAP_SCOPE_BASE, LDAP_SCOPE_ONELEVEL, LDAP_SCOPE_SUBTREE };

#define REQUEST char *name, unsigned target, unsigned method
#define SEARCH char *base, enum ldap_scope scope, char *filter
#define ACCOUNT unsigned entry_type, unsigned filter_type, char *filter_value, char *extra_value

provider sssd {
	probe dp_req_send(char *domain, REQUEST);
	probe dp_req_done(REQUEST, int result, char *message);

	probe sysdb_transaction_start(int nesting);
	probe sysdb_transaction_commit_before(int nesting);
	probe sysdb_transaction_commit_after(int nesting);
	probe sysdb_transaction_cancel(int nesting);

	probe sdap_acct_req_send(ACCOUNT);
	probe sdap_acct_req_recv(ACCOUNT);
	// `attributes` is an array of names that ends with NULL. Older versions do not pass it.
	probe sdap_get_generic_ext_send(SEARCH, char **attributes);
	probe sdap_get_generic_ext_send(SEARCH);
	probe sdap_get_generic_ext_recv(SEARCH);
	// An LDAP value has a length, and may be binary.
	probe sdap_parse_entry(char *attribute, char value[length], size_t length);
	probe sdap_deref_search_send(char *base, char *attribute);
	probe sdap_deref_search_recv(char *base, char *attribute);
	probe sdap_search_user_send(char *filter);
	probe sdap_search_user_recv(char *filter);
	probe sdap_search_user_save_begin(char *filter);
	probe sdap_search_user_save_end(char *filter);
	probe sdap_nested_group_process_send(char *group_dn);
	probe sdap_nested_group_process_recv(char *group_dn);
};
