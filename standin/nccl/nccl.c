/*
 * An NCCL for the stand-in driver. It moves no data, and only waits as the real one does: a
 * collective returns at once, and keeps its stream busy until every rank has entered as many.
 * Ranks meet in a file in the working folder, which their unique id names.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "standin/nccl/nccl_api.h"

#define PAUSE MILLISECOND

/* The file has one for each rank. */
struct place {
	_Atomic uint64_t steps;
	_Atomic int color, key;
};

struct ncclComm {
	uint64_t name, splits;
	int size, rank;
	struct place *places;
	_Atomic uint64_t unfinished;
	_Atomic bool aborted;
};

static void meet(struct ncclComm *comm)
{
	uint64_t step = ++comm->places[comm->rank].steps;

	for (int rank = 0; rank < comm->size; rank++)
		while (comm->places[rank].steps < step && !comm->aborted)
			clock_sleep(PAUSE);
}

static void await_queued(const struct ncclComm *comm)
{
	while (comm->unfinished)
		clock_sleep(PAUSE);
}

static ncclResult_t join(ncclComm_t *made, uint64_t name, int size, int rank)
{
	size_t bytes = size * sizeof(struct place);
	struct ncclComm *comm;
	void *places;
	char path[48];
	int fd;

	if (rank < 0 || rank >= size)
		return ncclInvalidArgument;
	snprintf(path, sizeof(path), ".stand-in-nccl.%016lx", name);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return ncclSystemError;
	places = ftruncate(fd, (off_t)bytes)
			 ? MAP_FAILED
			 : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	comm = places == MAP_FAILED ? NULL : malloc(sizeof(*comm));
	if (!comm)
		return ncclSystemError;
	*comm = (struct ncclComm){name, .size = size, .rank = rank, .places = places};
	meet(comm);
	if (!rank)
		unlink(path);
	*made = comm;
	return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
	return getrandom(id, sizeof(*id), 0) == sizeof(*id) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank)
{
	return join(comm, hash_bytes(0, &id, sizeof(id)), nranks, rank);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int nranks, int rank, int count,
				      ncclUniqueId *ids, void *config)
{
	(void)config;
	return join(comm, hash_bytes(0, ids, count * sizeof(*ids)), nranks, rank);
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *made, void *config)
{
	int size = 0, rank = 0;

	(void)config;
	await_queued(comm);
	comm->places[comm->rank].color = color;
	comm->places[comm->rank].key = key;
	meet(comm);
	for (int other = 0; other < comm->size; other++) {
		const struct place *place = &comm->places[other];

		size += place->color == color;
		rank += place->color == color &&
			(place->key < key || (place->key == key && other < comm->rank));
	}
	meet(comm);
	comm->splits++;
	*made = NULL;
	return color < 0 ? ncclSuccess
			 : join(made, hash_word(hash_word(comm->name, comm->splits), color), size,
				rank);
}

static ncclResult_t release(struct ncclComm *comm)
{
	await_queued(comm);
	munmap(comm->places, comm->size * sizeof(struct place));
	free(comm);
	return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
	return release(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
	comm->aborted = true;
	return release(comm);
}

static void run_collective(void *context)
{
	struct ncclComm *comm = context;

	if (!comm->aborted)
		meet(comm);
	comm->unfinished--;
}

static ncclResult_t enqueue(struct ncclComm *comm, size_t count, CUstream stream)
{
	if (!count)
		return ncclSuccess;
	comm->unfinished++;
	if (cuLaunchHostFunc(stream, run_collective, comm) == CUDA_SUCCESS)
		return ncclSuccess;
	comm->unfinished--;
	return ncclUnhandledCudaError;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
			   ncclRedOp_t op, ncclComm_t comm, CUstream stream)
{
	(void)from, (void)to, (void)type, (void)op;
	return enqueue(comm, count, stream);
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type,
			   ncclComm_t comm, CUstream stream)
{
	(void)from, (void)to, (void)type;
	return enqueue(comm, count, stream);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
			   ncclComm_t comm, CUstream stream)
{
	(void)from, (void)to, (void)type;
	return root < 0 || root >= comm->size ? ncclInvalidArgument : enqueue(comm, count, stream);
}

/* As in the real one, a preload sees both calls. */
ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
		       CUstream stream)
{
	return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}
