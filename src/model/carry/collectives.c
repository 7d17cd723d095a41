/* Carries a process's NCCL communicators, with the last collectives of each. */
#include <stdlib.h>

#include "model/carry/subjects.h"

static void code_collective(struct coder *coder, struct collective *collective)
{
	code_actor(coder, &collective->actor);
	code_name(coder, &collective->operation);
	code_name(coder, &collective->datatype);
	CODE(coder, collective->count);
	CODE(coder, collective->bytes);
	CODE(coder, collective->root);
	CODE(coder, collective->ns);
	coder_require(coder, collective->actor.call && collective->operation);
}

/* A ring that is read is the caller's. */
static void code_communicator(struct coder *coder, struct communicator *communicator)
{
	CODE(coder, communicator->handle);
	CODE(coder, communicator->origin);
	CODE(coder, communicator->ordinal);
	CODE(coder, communicator->lacks_unique_id);
	CODE(coder, communicator->size);
	CODE(coder, communicator->rank);
	code_actor(coder, &communicator->maker);
	CODE(coder, communicator->state);
	CODE(coder, communicator->made_ns);
	CODE(coder, communicator->left_ns);
	CODE(coder, communicator->collectives);
	CODE(coder, communicator->splits);
	CODE(coder, communicator->shrinks);
	CODE(coder, communicator->longest_pause_ns);
	CODE(coder, communicator->kept);
	if (!coder_require(coder, communicator->kept <=
					  LEAST(communicator->collectives, COLLECTIVES_KEPT)))
		return;
	if (coder->is_reading && communicator->kept)
		communicator->ring = memory_zeroed(COLLECTIVES_KEPT, sizeof(struct collective));
	for (size_t back = communicator->kept; back--;)
		code_collective(
			coder,
			&communicator->ring[(communicator->collectives - back) % COLLECTIVES_KEPT]);
	CODE(coder, communicator->joined_ns);
}

void read_communicator(struct coder *coder)
{
	struct communicators *communicators = &coder->process->communicators;
	struct communicator read = {0};

	code_communicator(coder, &read);
	if (!coder_require(coder, read.maker.call && read.state >= COMMUNICATOR_OPEN &&
					  read.state <= COMMUNICATOR_ABORTED &&
					  read.size <= RANK_LIMIT &&
					  read.rank < MOST(read.size, 1))) {
		free(read.ring);
		return;
	}
	communicators_add(communicators, &read);
	communicators->released += !read.handle;
	if (read.size)
		process_rank_by_nccl(coder->process);
}

void collectives_write(struct coder *coder)
{
	const struct communicators *communicators = &coder->process->communicators;

	for (size_t i = 0; i < communicators->list.count; i++) {
		/* That comes of an unfinished call, which is carried as it is. */
		if (communicators->list.items[i]->state == COMMUNICATOR_JOINING)
			continue;
		coder_begin(coder, SUBJECT_COMMUNICATOR);
		code_communicator(coder, communicators->list.items[i]);
		coder_end(coder);
	}
}
