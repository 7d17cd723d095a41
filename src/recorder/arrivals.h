/* The files that agents have announced: in the private folder, or on its socket. */
#ifndef CULENS_RECORDER_ARRIVALS_H
#define CULENS_RECORDER_ARRIVALS_H

#include "recorder/folder.h"

/* A regular file of this user's. Nothing in it can be trusted, nor can its size be to last. */
struct arrival {
	int fd;
	size_t size;
	bool is_ring;	/* Else an image. */
	uint32_t image; /* From its name. */
	pid_t sender;	/* As we know it; or 0. */
};

struct arrivals {
	const struct folder *folder;
	/* Takes over the descriptor. */
	void (*take)(void *context, const struct arrival *arrival);
	void *context;
	bool has_strays; /* Something came that no agent makes. It was thrown away. */
	int postponed;	 /* Why the last look had to leave a file for the next, or 0. */
	int lost;	 /* Why one could not be received, or 0. */
};

/* Takes all that are there. A ring comes after its image, unless the program has meddled. */
void arrivals_take(struct arrivals *arrivals);

#endif
