#include "recorder/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/map.h"

/* Their sizes, by address. A fault comes from touching one, so never while this changes. */
static struct map mappings;
static void (*_Atomic take_sent)(int sender);
static _Atomic bool were_cut;

void *mapping_create(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	map_put(&mappings, (uintptr_t)memory, 0, (void *)size);
	return memory;
}

void mapping_destroy(void *memory)
{
	munmap(memory, (size_t)map_remove(&mappings, (uintptr_t)memory, 0));
	if (!mappings.count)
		map_free(&mappings, NULL);
}

static bool replace_mapping_at(uintptr_t address)
{
	for (size_t i = 0; i < mappings.capacity; i++) {
		const struct map_entry *entry = &mappings.entries[i];

		if (address - entry->major < (size_t)entry->value)
			return mmap((void *)entry->major, (size_t)entry->value,
				    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
				    -1, 0) != MAP_FAILED;
	}
	return false;
}

static void take_bus_error(int number, siginfo_t *info, void *unused)
{
	void (*pass_on)(int) = take_sent;
	int error = errno;

	(void)unused;
	if (info->si_code <= 0) {
		if (pass_on)
			pass_on(info->si_pid);
	} else if (replace_mapping_at((uintptr_t)info->si_addr)) {
		were_cut = true;
	} else {
		/* The fault is our own, and comes again. */
		signal(number, SIG_DFL);
	}
	errno = error;
}

void mappings_guard(void (*pass_on)(int sender))
{
	struct sigaction action = {.sa_sigaction = take_bus_error,
				   .sa_flags = SA_SIGINFO | SA_RESTART};
	sigset_t bus;

	take_sent = pass_on;
	sigaction(SIGBUS, &action, NULL);
	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

bool mappings_were_cut(void)
{
	return were_cut;
}
