#include "tools/xdp/device.h"

#include "common/memory.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static bool strips_vlan_tags(int fd, struct ifreq request)
{
	struct ethtool_value flags = { .cmd = ETHTOOL_GFLAGS };

	request.ifr_data = (void *)&flags;
	return ioctl(fd, SIOCETHTOOL, &request) == 0 && flags.data & ETH_FLAG_RXVLAN;
}

int device_find(struct device *device, const char *name)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t cookie_size = sizeof device->netns_cookie;
	struct ifreq address = { 0 }, flags;
	int64_t program;

	*device = (struct device){ .name = name, .ifindex = (int)if_nametoindex(name) };
	if (!device->ifindex || !if_indextoname(device->ifindex, address.ifr_name))
		return diag_error(ENODEV,
				  "no device is named '%s' in this network namespace;"
				  " 'ip link' lists them",
				  name);
	flags = address;
	if (ioctl(fd, SIOCGIFHWADDR, &address) || ioctl(fd, SIOCGIFFLAGS, &flags) ||
	    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &device->netns_cookie, &cookie_size))
		program = -errno;
	else
		program = device_program(device);
	if (program < 0)
		return diag_error((int)-program, "cannot ask the kernel about %s: %s", name,
				  strerror((int)-program));
	// Loopback frames have an Ethernet header too.
	if (address.ifr_hwaddr.sa_family != ARPHRD_ETHER &&
	    address.ifr_hwaddr.sa_family != ARPHRD_LOOPBACK)
		return diag_error(EMEDIUMTYPE,
				  "%s is not an Ethernet device (its link type is %d);"
				  " use tcpdump on it",
				  name, address.ifr_hwaddr.sa_family);
	device->up = flags.ifr_flags & IFF_UP;
	device->strips_vlan_tags = strips_vlan_tags(fd, flags);
	device->program_id = program;
	return 0;
}

bool device_exists(const struct device *device)
{
	char name[IF_NAMESIZE];

	return if_indextoname(device->ifindex, name) || errno != ENXIO;
}

int64_t device_program(const struct device *device)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, query);
	int error = bpf_xdp_query(device->ifindex, 0, &query);

	if (error)
		return error;
	return query.drv_prog_id ? query.drv_prog_id : query.skb_prog_id;
}

static char *main_function(int program_fd)
{
	struct bpf_func_info first = { 0 };
	struct bpf_prog_info info = { .nr_func_info = 1,
				      .func_info_rec_size = sizeof first,
				      .func_info = (uintptr_t)&first };
	uint32_t size = sizeof info;
	struct btf *btf;
	char *name;

	if (bpf_obj_get_info_by_fd(program_fd, &info, &size) || !first.type_id ||
	    !(btf = btf__load_from_kernel_by_id(info.btf_id)))
		return NULL;
	name = xstrdup(btf__name_by_offset(btf, btf__type_by_id(btf, first.type_id)->name_off));
	btf__free(btf);
	return name;
}

int device_open_program(const struct device *device, char **function)
{
	int fd = bpf_prog_get_fd_by_id(device->program_id);

	if (fd < 0)
		return diag_errno("%s has XDP program %u, which cannot be opened for watching: %m;"
				  " run with sudo, or with CAP_SYS_ADMIN. Nothing was changed",
				  device->name, device->program_id);
	*function = main_function(fd);
	if (*function)
		return fd;
	close(fd);
	return diag_error(ENODATA,
			  "%s has XDP program %u, which cannot be watched as it has no BTF;"
			  " build it with clang -g and load it with libbpf. Nothing was changed",
			  device->name, device->program_id);
}
