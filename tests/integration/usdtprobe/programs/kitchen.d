enum Course { STARTER, MAIN, DESSERT };
enum Extras { SALT = 1, PEPPER = 2, OIL = 4 };

struct Order {
	int id;
	const char *guest;
	char table[6];
	Course course;
	Extras extras : 3;
	double price;
	short minutes[2];
	std::string note;
};

provider kitchen {
	probe order__start(struct Order *order, struct sockaddr *peer, std::string_view *dish, void *cook);
	probe order__done(struct Order *order, errno_t error);
};
